//! Offsets, lengths and types. The binary's `copybooks` suite has GnuCOBOL judge many more.

use afterimage_copybook::{Class, Content, Item, Sign};

use crate::{outline, read};

fn field(clauses: &str) -> Item {
    read(&format!("01 F {clauses}.")).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

fn class(item: &Item) -> &Class {
    let Content::Field(field) = &item.content else { panic!("{item:?} is a group") };
    &field.class
}

#[test]
fn each_picture_and_usage_has_its_length_and_type() {
    for (clauses, length, ty) in [
        ("PICTURE IS A(2)X9 JUST RIGHT", 4, "char(4)"),
        ("PIC XXBXX/0", 7, "char(7)"),
        ("PIC N(3) USAGE NATIONAL", 6, "char(3)"),
        ("PIC S9(3)V99 SIGN IS LEADING SEPARATE CHARACTER", 6, "numeric(5,2)"),
        ("PIC 9(4) BLANK WHEN ZEROS", 4, "smallint"),
        ("PIC S9(6) USAGE IS PACKED-DECIMAL", 4, "integer"),
        ("COMPUTATIONAL-3; PIC SVPP9(3), VALUE -.00001", 2, "numeric(5,5)"),
        ("PIC 9(3)PPV", 3, "integer"),
        ("PIC S9 COMP-5", 2, "smallint"),
        ("PIC 9(4) BINARY", 2, "integer"),
        ("PIC S9(10) COMP-4", 8, "bigint"),
        ("PIC S9(19) COMP", 9, "numeric(22,0)"),
        ("PIC 9(5) COMP-X", 3, "integer"),
        ("PIC X COMP-X", 1, "smallint"),
        ("BINARY-SHORT UNSIGNED", 2, "integer"),
        ("USAGE BINARY-LONG", 4, "integer"),
        ("USAGE POINTER VALUE NULL", 4, "bigint"),
        ("COMP-1", 4, "real"),
        ("COMP-2 VALUE 1.5E+3", 8, "double precision"),
        ("PIC -ZZ,ZZ9.99", 10, "numeric(7,2)"),
        ("PIC $$$,$$9.99CR", 12, "numeric(7,2)"),
        ("PIC +(4)9", 5, "smallint"),
        ("PIC\n* A remark\n           **9V99-", 6, "numeric(5,2)"),
        ("PIC 99/99/99", 8, "integer"),
        ("PIC ZZ9.", 4, "smallint"),
        ("PIC Z.ZZ9,99", 8, "numeric(6,2)"),
        ("PIC ZZ9,99", 6, "numeric(5,2)"),
        ("PIC ZZ9,999", 7, "integer"),
        ("PIC +9V99E+99", 8, "char(8)"),
    ] {
        let item = field(clauses);
        assert_eq!(
            (item.length, &*item.column_type().unwrap().to_string()),
            (length, ty),
            "{clauses}"
        );
    }
}

#[test]
fn a_stated_decimal_comma_holds_for_every_picture() {
    let records = read("DECIMAL-POINT IS COMMA.\n01 F PIC Z.ZZ9,999.").unwrap();
    let symbols = "Z,ZZ9.999".to_owned();
    let expected = Class::Edited { symbols, digits: 7, scale: 3, has_decimal_comma: true };
    assert_eq!(class(&records[0]), &expected);
}

#[test]
fn a_groups_usage_and_sign_hold_for_its_fields() {
    let text = "01 R. 05 P COMP-3. 10 G. 15 A PIC 9(5).
                05 S SIGN LEADING SEPARATE. 10 B PIC S99. 10 C PIC 99. 10 D PIC S99 SIGN TRAILING.";
    assert_eq!(outline(read(text)), "R@0+10 P@0+3 G@0+3 A@0+3 S@3+7 B@3+3 C@6+2 D@8+2");
    assert_eq!(outline(read("01 R SIGN LEADING SEPARATE. 05 A PIC -9.")), "R@0+2 A@0+2");
    let signs = Vec::from_iter(read(text).unwrap()[0].members()[1].members().iter().map(|it| {
        let Class::Number(number) = class(it) else { panic!("{it:?} is no number") };
        number.sign
    }));
    assert_eq!(signs, [Sign::LeadingSeparate, Sign::Unsigned, Sign::Trailing]);
}

/// GnuCOBOL departs from IBM's manual in each of these.
#[test]
fn slack_bytes_are_where_ibm_puts_them() {
    for (members, expected) in [
        ("05 B PIC S9(12) COMP SYNC.", "R@0+12 A@0+1 B@4+8"),
        (
            "05 G OCCURS 2. 10 B COMP-1 SYNC. 10 H. 15 C PIC X OCCURS 2.",
            "R@0+20 A@0+1 G@4+8*2 B@4+4 H@8+2 C@8+1*2",
        ),
        ("05 G. 10 B PIC S9(5) COMP SYNC.", "R@0+8 A@0+1 G@4+4 B@4+4"),
        (
            "05 G OCCURS 2. 10 B PIC X. 10 C PIC S9(5) COMP SYNC. 10 D PIC XX. 05 E PIC X.",
            "R@0+26 A@0+1 G@1+12*2 B@1+1 C@4+4 D@8+2 E@25+1",
        ),
    ] {
        assert_eq!(outline(read(&format!("01 R. 05 A PIC X. {members}"))), expected);
    }
    let whole_record = "01 R SYNC. 05 A PIC X. 05 B PIC 9 COMP. 05 C PIC 9 COMP-3. 05 D COMP-2.";
    assert_eq!(outline(read(whole_record)), "R@0+16 A@0+1 B@2+2 C@4+1 D@8+8");
}

#[test]
fn later_items_follow_the_longest_redefinition() {
    let text = "01 R. 05 A PIC XX. 05 B REDEFINES A PIC X(5). 05 REDEFINES B PIC X. 05 C PIC X.
                01 S REDEFINES R PIC X.";
    assert_eq!(outline(read(text)), "R@0+6 A@0+2 B@0+5 _@0+1 C@5+1 S@0+1");
    let records = read(text).unwrap();
    let objects = Vec::from_iter(records[0].members().iter().map(|it| it.redefines));
    assert_eq!((objects, records[1].redefines), (vec![None, Some(0), Some(0), None], Some(0)));
}

#[test]
fn a_counter_is_found_by_its_qualifiers() {
    let text = "01 R. 05 H. 10 N PIC 9. 05 T. 10 U. 15 N PIC 9.
                05 A OCCURS 1 TO 3 TIMES DEPENDING ON N IN T OF R
                     ASCENDING KEY IS M DESCENDING B INDEXED BY I J.
                  10 M PIC 9. 10 B OCCURS 2 DEPENDING M INDEXED K PIC X.";
    let records = read(text).unwrap();
    let outer = &records[0].members()[2];
    let [outer, inner] = [outer, &outer.members()[1]].map(|it| it.occurs.clone().unwrap());
    assert_eq!((outer.min, outer.max, outer.depending_on), (1, 3, Some(vec![1, 0, 0])));
    assert_eq!((inner.min, inner.max, inner.depending_on), (0, 2, Some(vec![2, 0])));
}

#[test]
fn loose_levels_and_reserved_names_are_taken() {
    let text = "5 VALUE PIC X. 5 INDEX PIC 9. 5 SIGN PIC X. 5 COPY PIC X. 5 PIC X. 5 FILLER PIC X.
                5 GROUP. 20 1ST PIC X. 10 COUNT PIC X. 66 BOTH RENAMES 1ST THRU COUNT.
                78 SIZE VALUE 2 * 4. 77 ALONE PIC X.";
    let expected = "MAIN@0+8 VALUE@0+1 INDEX@1+1 SIGN@2+1 COPY@3+1 _@4+1 _@5+1 \
                    GROUP@6+2 1ST@6+1 COUNT@7+1 ALONE@0+1";
    assert_eq!(outline(read(text)), expected);
}

#[test]
fn records_without_a_name_get_different_ones() {
    let text = "01 FILLER PIC X. 01 MAIN PIC XX. 01 FILLER REDEFINES MAIN PIC 99.";
    assert_eq!(outline(read(text)), "MAIN-2@0+1 MAIN@0+2 MAIN-3@0+2");
}
