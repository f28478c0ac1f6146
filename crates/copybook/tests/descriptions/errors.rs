//! Copybooks that must be refused.

use crate::{assert_refused, read};

#[test]
fn an_error_shows_its_place_its_line_and_a_fix() {
    let text = "000100 01  LOAN.\n000200     05  RATE  PIC 9V9V9.\n";
    let expected = "main.cpy:2:26: the picture 9V9V9 has two decimal points
  2 | 000200     05  RATE  PIC 9V9V9.
    |                          ^^^^^
  fix: write it as in X(10), S9(7)V99 or -ZZ,ZZ9.99";
    assert_eq!(read(text).unwrap_err().to_string(), expected);
}

#[test]
fn each_mistake_is_named() {
    for (entries, phrase) in [
        ("05 A PIC X 05 B PIC X.", "the entry of A does not end with a period"),
        ("05 A PIC 9(5) COMP", "the entry of A does not end with a period"),
        ("05 A PIC X OCCURS 2 INDEXED BY I 05 B.", "does not end with a period"),
        ("05 A PIC X. 88 B VALUE 1 05 C. 10 D PIC X.", "88 before this does not end with a period"),
        ("05 A PIC X VALUE 'B.", "no closing quote"),
        ("EXEC SQL A. 05 B PIC X. EXEC SQL C END-EXEC.", "found EXEC"),
        ("50 A PIC X.", "expected a level number, found 50"),
        ("05 A PIC 9 COMP3.", "COMP3 is not a clause"),
        ("05 A PIC 9 COMP COMP-3.", "COMP-3 repeats a clause"),
        ("05 A PIC 9 COMP-6.", "the usage COMP-6 is not supported"),
        ("05 A PIC G(2).", "double-byte"),
        ("05 A PIC 9 NATIONAL.", "only with PIC N"),
        ("05 A PIC X(0).", "must repeat a symbol from 1"),
        ("05 A PIC X(3.", "no closing parenthesis"),
        ("05 A PIC 9S.", "S only at its start"),
        ("05 A PIC 9999-99.", "has a sign among its digits"),
        ("05 A PIC 9P9.", "must have its Ps"),
        ("05 A PIC S.", "has no digit"),
        ("05 A PIC X COMP-3.", "does not suit its usage"),
        ("05 A PIC 9 COMP-1.", "takes no picture"),
        ("05 A PIC S9 COMP SIGN LEADING.", "is no zoned number"),
        ("05 A. 05 B PIC X.", "A has neither a picture nor items under it"),
        ("05 A PIC X. 10 B PIC X.", "B is under A, which has a picture"),
        ("05 A PIC X. 05 B PIC X. 05 C REDEFINES A PIC X.", "which is B"),
        ("05 A REDEFINES Z PIC X.", "is called Z"),
        ("05 A PIC X. 05 B PIC XX. 05 C REDEFINES B PIC 9 COMP SYNC.", "SYNC would move C"),
        ("05 A PIC X OCCURS 0.", "must be at least 1"),
        ("05 A PIC X OCCURS 1 TO 3.", "expected DEPENDING ON"),
        ("05 A PIC X OCCURS 1 TO UNBOUNDED.", "found UNBOUNDED"),
        ("05 A PIC X OCCURS 2 DEPENDING ON N.", "has no field N"),
        ("05 A PIC X OCCURS 2 DEPENDING ON N. 05 N PIC 9.", "does not come before"),
        ("05 A OCCURS 2 DEPENDING ON N. 10 N PIC 9.", "does not come before"),
        ("05 N PIC X. 05 A PIC X OCCURS 2 DEPENDING ON N.", "not a whole number"),
        ("05 N PIC 9 OCCURS 2. 05 A PIC X OCCURS 2 DEPENDING ON N.", "in another array"),
        ("05 N PIC 9. 05 N PIC 9. 05 A PIC X OCCURS 2 DEPENDING ON N.", "several items called N"),
        ("05 A PIC X. 01 S PIC X OCCURS 2.", "the record S cannot have OCCURS"),
        ("05 A PIC X.\n-INC MORE\n05 B PIC X.", "found -INC"),
    ] {
        assert_refused(read(&format!("01 R. {entries}")), phrase);
    }
    assert_refused(read("      * Only a comment\n"), "main.cpy: no record is described");
}
