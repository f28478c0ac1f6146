//! `afterimage schema` on copybooks and DBDs.

use afterimage_testbed::Database;

use crate::support::{Afterimage, Folder, Outcome};

const LOAN: &str = "\
000100 01  LOAN.
000200     05  LOAN-ID       PIC 9(7) COMP-3.
000300     05  KIND          PIC X.
000400     05  PERSON.
000500         COPY NAMES REPLACING ==:P:== BY ==OWNER==.
000600     05  COMPANY       REDEFINES PERSON PIC X(12).
000700     05  DUE-COUNT     PIC S9(4) COMP.
000800     05  DUE           OCCURS 0 TO 2 DEPENDING ON DUE-COUNT.
000900         10  AMOUNT    PIC S9(5)V99 SIGN LEADING SEPARATE.
";
const BANK: &str = " DBD NAME=BANK,ACCESS=HDAM
 SEGM NAME=LOAN,BYTES=35
 FIELD NAME=(ID,SEQ,U),START=1,BYTES=4
 SEGM NAME=NOTE,PARENT=LOAN,BYTES=9
 FIELD NAME=(DAY,SEQ,U),START=2,BYTES=8";

fn library() -> Folder {
    let folder = Folder::new();
    folder.write("LOAN.cpy", LOAN);
    folder.write("names.cpy", "10 :P:-NAME PIC X(10).\n10 FILLER PIC XX.");
    folder.write("NOTE.cpy", "05 MARK PIC X.\n05 NOTED PIC 9(8).");
    folder.write("BANK", BANK);
    folder
}

fn schema(folder: &Folder, name: &str, options: &[&str]) -> Outcome {
    Afterimage::command(&["schema", &folder.path(name)]).with(options).run()
}

/// Has PostgreSQL run the statements, and gives each table's columns, with `*` for the key's.
fn tables(outcome: Outcome) -> Vec<String> {
    let database = Database::create();
    database.execute(&outcome.succeeds().stdout);
    let tables = database.rows(
        "SELECT upper(table_name || ': ' || string_agg(
                column_name || CASE WHEN k.ordinal_position > 0 THEN '*' ELSE '' END, ' ' ORDER BY c.ordinal_position))
         FROM information_schema.columns c
         LEFT JOIN information_schema.key_column_usage k USING (table_schema, table_name, column_name)
         WHERE table_schema = 'public' GROUP BY table_name ORDER BY table_name::text COLLATE \"C\"",
    );
    tables.into_iter().flatten().flatten().collect()
}

#[test]
fn the_layout_gives_each_items_offset_length_and_type() {
    let expected = "\
Offset  Length  Item               Type          Description
     0      35  01 LOAN
     0       4    05 LOAN-ID       integer       PIC 9(7) COMP-3
     4       1    05 KIND          char(1)       PIC X
     5      12    05 PERSON
     5      10      10 OWNER-NAME  char(10)      PIC X(10)
    15       2      10 FILLER      char(2)       PIC XX
     5      12    05 COMPANY       char(12)      REDEFINES PERSON PIC X(12)
    17       2    05 DUE-COUNT     smallint      PIC S9(4) COMP
    19       8    05 DUE                         OCCURS 0 TO 2 DEPENDING ON DUE-COUNT
    19       8      10 AMOUNT      numeric(7,2)  PIC S9(5)V99 SIGN LEADING SEPARATE
";
    assert_eq!(schema(&library(), "LOAN.cpy", &["--as", "layout"]).succeeds().stdout, expected);
}

#[test]
fn the_tables_follow_the_key_the_nesting_and_the_layouts() {
    let folder = library();
    let with = |options: &[&str]| tables(schema(&folder, "LOAN.cpy", options));
    assert_eq!(
        with(&[]),
        [
            "LOAN: RECORD_NUMBER* LOAN_ID KIND OWNER_NAME DUE_COUNT",
            "LOAN_DUE: RECORD_NUMBER* DUE_INDEX* AMOUNT"
        ]
    );
    assert_eq!(
        with(&["--key", "LOAN=LOAN_ID", "--nested", "columns"]),
        ["LOAN: LOAN_ID* KIND OWNER_NAME DUE_COUNT AMOUNT_1 AMOUNT_2"]
    );
    let layouts = [
        "--set",
        "cobol.layout=PERSON WHEN KIND = 'P'",
        "--set",
        "cobol.layout=COMPANY WHEN KIND = 'C'",
    ];
    assert_eq!(
        with(&[&layouts[..], &["--nested", "json"]].concat()),
        ["LOAN: LOAN_ID KIND OWNER_NAME COMPANY DUE_COUNT DUE"]
    );
    schema(&folder, "LOAN.cpy", &[]).says("COMPANY");
}

#[test]
fn a_dbd_gives_keys_to_the_tables_of_its_copybooks() {
    let folder = library();
    let copybooks = ["--schema", &folder.path("LOAN.cpy"), "--schema", &folder.path("NOTE.cpy")];
    assert_eq!(tables(schema(&folder, "BANK", &copybooks))[2], "NOTE: LOAN_ID* MARK NOTED*");
    schema(&folder, "BANK", &[]).shows_wrong_usage(&["give its copybook with --schema"]);
    let expected = "\
Segment  Length  Key  Offset  Length
LOAN         35  ID        0       4
  NOTE        9  DAY       1       8
";
    assert_eq!(schema(&folder, "BANK", &["--as", "layout"]).succeeds().stdout, expected);
}

#[test]
fn a_copybook_is_known_by_its_content_however_it_is_saved() {
    let folder = library();
    let layout = |name| schema(&folder, name, &["--as", "layout"]);
    let utf16 = format!("\u{feff}{LOAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}\u{1a}", LOAN.replace('\n', "\r\n")).into_bytes();
    for content in [utf16, windows, LOAN.to_lowercase().into_bytes()] {
        folder.write("member.txt", content);
        assert_eq!(layout("member.txt").succeeds().stdout, layout("LOAN.cpy").stdout);
    }
    folder.write("member.txt", [LOAN.as_bytes(), b"      * Pr\xeat\n"].concat());
    assert!(layout("member.txt").stderr.contains("member.txt:10: the text is neither UTF-8"));
}

#[test]
fn a_mistake_is_shown_as_a_compiler_shows_it() {
    let folder = library();
    folder.write("names.cpy", "10 :P:-NAME PIC X(10.");
    schema(&folder, "LOAN.cpy", &[]).shows_wrong_usage(&[
        "names.cpy:1:17:",
        "1 | 10 :P:-NAME",
        "^^^^",
    ]);
    folder.write("t.sql", "CREATE TABLE t (a int);");
    schema(&folder, "t.sql", &["--as", "layout"]).shows_wrong_usage(&["only for a copybook"]);
    schema(&folder, "LAON.cpy", &["--as", "layout"]).shows_wrong_usage(&["there is no file"]);
}
