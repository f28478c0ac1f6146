//! Each stated limit, from both sides where that is cheap.

use afterimage_copybook::read_copybook;

use crate::{assert_refused, outline, read};

#[test]
fn a_record_is_limited_in_its_length_its_digits_and_its_arrays() {
    assert_eq!(outline(read("01 R PIC X(16777216).")), "R@0+16777216");
    assert_refused(read("01 R. 05 A PIC X(16777216). 05 B PIC X."), "B makes the record longer");
    assert_refused(read("01 R PIC X(99999999999999999999999)."), "from 1 to 16777216 times");
    assert_eq!(outline(read("01 R PIC 9(38).")), "R@0+38");
    assert_refused(read("01 R PIC 9(38)P."), "at most 38 digits");
    assert_eq!(outline(read("05 A PIC X OCCURS 1000000.")), "MAIN@0+1000000 A@0+1*1000000");
    assert_refused(read("05 A PIC X OCCURS 1000001."), "at most 1000000 occurrences");

    let nested = |depth: usize, count: usize| {
        let arrays = (0..depth).map(|it| format!("{} G OCCURS {count}.\n", it + 2));
        read(&(String::from_iter(arrays) + "49 A PIC X."))
    };
    assert_eq!(nested(7, 2).unwrap()[0].length, 128);
    assert_refused(nested(8, 2), "nested at most 7 deep");
    assert_refused(nested(7, 1_000_000), "longer than the limit of 16 MiB");
}

#[test]
fn a_copybook_is_limited_in_its_items() {
    let fields = |count| format!(">>SOURCE FREE\n{}", "5 PIC X.\n".repeat(count));
    assert_refused(read(&fields(100_001)), "at most 100000 items");
    let arrays = format!("05 N PIC 9.\n{}", "05 A PIC X OCCURS 1 DEPENDING N.\n".repeat(1001));
    assert_refused(read(&arrays), "1000 with DEPENDING ON");
    assert_refused(read(&" ".repeat((16 << 20) + 1)), "over the limit of 16 MiB");
}

#[test]
fn copying_cannot_grow_without_end() {
    // Each member's name is the depth that it has left.
    let expand = |depth: usize, member: &dyn Fn(usize) -> String| {
        read_copybook("main.cpy", &format!("COPY {depth}."), &|name| {
            let below = name.parse::<usize>().unwrap().checked_sub(1).filter(|it| *it > 0);
            Ok((name.to_owned(), below.map_or("05 A PIC X.".to_owned(), member)))
        })
    };
    let once = |below| format!("COPY {below}.");
    assert_eq!(outline(expand(16, &once)), "MAIN@0+1 A@0+1");
    assert_refused(expand(17, &once), "nested over 16 deep");
    assert_refused(
        expand(16, &|below| once(below).replace('.', ".\n").repeat(4)),
        "over 10000 members",
    );

    let longer = format!("==A {}==", "B".repeat(1000)).replace("A ", &"A ".repeat(100));
    let growing = |below| format!("COPY {below} REPLACING A BY {longer}.");
    assert_refused(expand(16, &growing), "expands to over 16 MiB");
    let choosy = |below| format!("COPY {below} REPLACING {}.", "B BY C ".repeat(501));
    assert_refused(expand(2, &choosy), "over 500 words");
}
