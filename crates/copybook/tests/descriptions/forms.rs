//! The ways in which one copybook may be typed and saved.

use afterimage_copybook::{is_copybook, is_dbd};

use crate::{assert_refused, outline, read};

const LINES: [&str; 6] = [
    "01  LOAN.",
    "    05  LOAN-ID   PIC 9(5).",
    "    05  STATE     PIC X VALUE '.'.",
    "        88  IS-OPEN VALUES 'O', 'A' THRU 'C' X'00'.",
    "    05  BALANCE   PIC S9(7)V99",
    "                  COMP-3.",
];
const LAYOUT: &str = "LOAN@0+11 LOAN-ID@0+5 STATE@5+1 BALANCE@6+5";

fn saved(line: impl Fn(usize, &str) -> String) -> String {
    LINES.iter().enumerate().map(|(number, text)| line(number + 1, text)).collect()
}

#[test]
fn every_form_gives_the_same_layout() {
    let forms = [
        saved(|_, it| format!("{it}\n")),
        saved(|_, it| format!("{}\n", it.trim())),
        saved(|_, it| format!("      {it}\n")),
        saved(|_, it| format!("       {it}\r\n")) + "\u{1a}",
        saved(|_, it| format!("       {it}\r")),
        saved(|_, it| format!("       {it}\u{85}")),
        saved(|_, it| format!("\t{}\n", it.to_lowercase().replace("    ", "\t"))),
        saved(|_, it| format!("\u{a0}\u{a0}{it}\n")),
        saved(|n, it| format!("{n:04}00 {it:65}LOAN{n:04}\n")),
        saved(|n, it| format!("{n:04}00 {it:65}{n:08}")),
        saved(|n, it| format!("{n:6} {it}\n{n:6}\n")),
        saved(|n, it| format!("{n:06} {it:>65}{n:08}\n")),
        saved(|n, it| format!("{n:06} {it:>90}\n")),
        saved(|_, it| format!("{it:>90}\n")),
        saved(|_, it| format!("{it:72}LOAN\n")),
        saved(|_, it| format!("CHG-12 {it}\nCHG-12*    05  OLD PIC X.\n      /\n")),
        saved(|_, it| format!("*JB*01 {it}\n")),
        saved(|_, it| format!("       {it}\n      D    05  TRACE PIC X.\n")),
        saved(|_, it| format!("       {it}\n       SKIP1\n* The owner's note\n")),
        saved(|_, it| format!("{it} *> It's 05 A PIC X.\n*> A note\n")),
        format!(
            "\u{feff}       EJECT.\n       TITLE 'A'\n{}",
            saved(|_, it| format!("       {it}\n"))
        ),
    ];
    for text in forms {
        assert_eq!(outline(read(&text).map_err(|it| it.followed_by(&text))), LAYOUT, "{text}");
        assert!(is_copybook("LOAN", &text) && !is_dbd("LOAN", &text), "{text}");
    }
}

#[test]
fn words_and_literals_are_continued() {
    let text = "       01  R.
           05  LONG-
      * A comment may come between.
      -    NAME PIC X(70) VALUE 'IT''S 05 B PIC X. AND GOES ON
      -    'TO HERE *> '.
           05  N PIC S9(5) COMP
      -    -3.";
    assert_eq!(outline(read(text)), "R@0+73 LONG-NAME@0+70 N@70+3");
}

#[test]
fn a_line_with_two_meanings_needs_a_directive() {
    let past_72 = format!("{:72}COMP-3\n           VALUE 0.", "       01  N PIC 9(5)");
    assert_refused(read(&past_72), "main.cpy:1:73: this line has one meaning in free form");
    assert_eq!(outline(read(&format!(">>SOURCE FORMAT IS FREE\n{past_72}"))), "N@0+3");
    assert_eq!(outline(read(&format!("       $set sourceformat\"fixed\"\n{past_72}"))), "N@0+5");

    let starred = "       01  R.\n*          05  A PIC X.\n           05  B PIC X.";
    assert_refused(read(starred), "ignores columns 1 to 6");
}

#[test]
fn a_program_gives_the_records_of_its_data_division() {
    let text = "       IDENTIFICATION DIVISION.
       PROGRAM-ID. BILLING.
       AUTHOR. PAT O'NEIL.
       ENVIRONMENT DIVISION.
       DATA DIVISION.
       FILE SECTION.
       FD  BILLS RECORDING MODE IS F
           RECORD CONTAINS 3 CHARACTERS.
       01  BILL PIC X(3).
       WORKING-STORAGE SECTION.
           EXEC SQL INCLUDE SQLCA END-EXEC.
           EXEC SQL DECLARE B.BILL TABLE (N DECIMAL(5, 2)) END-EXEC
       77  TOTAL PIC 9(4) COMP.
       PROCEDURE DIVISION.
           COPY MISSING.";
    assert_eq!(outline(read(text)), "BILL@0+3 TOTAL@0+2");
}

#[test]
fn other_schemas_are_not_taken_for_copybooks() {
    for text in [
        "/*\n 05 A PIC X.\n*/\ncreate table t (a char(1));",
        "<xs:schema><!--\n 05 A PIC X.\n--></xs:schema>",
        "id,pic\n1,x.\n",
        "",
    ] {
        assert!(!is_copybook("t.txt", text) && !is_dbd("t.txt", text), "{text}");
    }
    assert!(is_copybook("T.CPY", "") && is_dbd("t.Dbd", ""));
}
