//! `COPY`, `REPLACING` and `REPLACE`.

use crate::{assert_refused, outline, read_with};

const MEMBERS: &[(&str, &str)] = &[
    ("Plain", "000100     05  IN-CODE-X PIC X(2).                                      PLAIN"),
    ("TAGGED", "05 :TAG:-ID PIC 9(:N:). 05 (P)NAME PIC X. 05 'Q'-END PIC X."),
    ("OUTER", "COPY Plain REPLACING IN-CODE-X BY MIDDLE."),
    ("RECORD", "01 OLD. 05 A PIC X."),
    ("PING", "COPY PONG."),
    ("PONG", "COPY PING."),
    ("BAD", "\n05 A PIC Y."),
];

#[test]
fn a_member_takes_the_place_of_its_statement() {
    for (statement, expected) in [
        ("COPY Plain.", "IN-CODE-X@0+2"),
        ("copy 'Plain' of SYSLIB suppress.", "IN-CODE-X@0+2"),
        ("EXEC SQL INCLUDE Plain END-EXEC.", "IN-CODE-X@0+2"),
        ("COPY Plain REPLACING ==PIC X(2).== BY ==PIC X. 05 B PIC X.==.", "IN-CODE-X@0+1 B@1+1"),
        ("COPY Plain REPLACING CODE BY OTHER.", "IN-CODE-X@0+2"),
        ("COPY Plain REPLACING LEADING ==in-== BY ==OUT-==.", "OUT-CODE-X@0+2"),
        ("COPY Plain REPLACING TRAILING ==-X== BY ====.", "IN-CODE@0+2"),
        ("COPY OUTER REPLACING ==MIDDLE== BY ==LAST==.", "LAST@0+2"),
        (
            "REPLACE ==IN-CODE-X== BY ==B==. COPY Plain. REPLACE OFF. COPY Plain.",
            "B@0+2 IN-CODE-X@2+2",
        ),
        (
            "COPY TAGGED REPLACING ==:TAG:== BY ==WS==, ==:N:== BY ==3== ==(P)== BY ==== 'Q' BY Z.",
            "WS-ID@0+3 NAME@3+1 Z-END@4+1",
        ),
    ] {
        let layout = outline(read_with(&format!("01 R.\n{statement}"), MEMBERS));
        assert_eq!(layout.split_once(' ').unwrap().1, expected, "{statement}");
    }
    assert_eq!(outline(read_with("COPY RECORD REPLACING OLD BY NEW.", MEMBERS)), "NEW@0+1 A@0+1");
}

#[test]
fn a_mistake_is_shown_in_the_file_that_has_it() {
    for (statement, phrase) in [
        ("COPY ABSENT.", "main.cpy:2:6: there is no ABSENT"),
        ("COPY BAD.", "BAD.cpy:2:10: the picture Y"),
        (
            "COPY PING.",
            "PONG.cpy:1:6: PING.cpy copies itself, through main.cpy, PING.cpy, PONG.cpy",
        ),
        ("COPY Plain\n05 B PIC X.", "expected REPLACING or a period, found 05"),
        ("COPY Plain REPLACING ==A== BY ==B.", "expected ==, but the file ends"),
        ("COPY Plain REPLACING ==== BY B.", "no text to replace"),
        ("COPY Plain REPLACING LEADING ==A B== BY ==C==.", "a part of one word"),
    ] {
        assert_refused(read_with(&format!("01 R.\n{statement}"), MEMBERS), phrase);
    }
}
