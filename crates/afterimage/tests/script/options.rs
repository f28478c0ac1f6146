//! Each option of a script that the manual lists.

use crate::fixtures::{json_lines, outline};
use crate::support::{Afterimage, Folder, Outcome};

const RECORD: &str = r#"{"object_name":"BANK.PAY","timestamp":"2025-03-14-09.30.00.123456",
    "change_op":"I","after_image":{"Net Pay":"1"}}"#;

fn converter(folder: &Folder, script: &str) -> Afterimage {
    Afterimage::replicate(folder.write("feed", RECORD), "-").with(&[
        "--format",
        "sqdata-json",
        "--script",
        &folder.write("s.sqd", script),
    ])
}

fn convert(script: &str) -> Outcome {
    converter(&Folder::new(), script).catch_up()
}

#[test]
fn each_option_has_its_effect() {
    let cases = [
        ("METADATA (change_op AS op, object_name)", "/op", "I"),
        ("CDCOP('I','M','X'), METADATA (change_op)", "/change_op", "I"),
        ("ISO8601", "/timestamp", "2025-03-14T09:30:00.123456Z"),
        ("ISO8601 PRECISION 3", "/timestamp", "2025-03-14T09:30:00.123Z"),
        ("AVRO COMPATIBLE NAMES", "/after_image/net_pay", "1"),
        ("USE AVRO COMPATIBLE NAMES", "/after_image/net_pay", "1"),
    ];
    for (option, pointer, expected) in cases {
        let printed = convert(&format!("OPTIONS {option};")).stdout;
        assert_eq!(outline(&json_lines(&printed), &[pointer]), [expected], "{option}");
    }
    let folder = Folder::new();
    converter(&folder, "OPTIONS CDCOP('A','M','X');").refuses(&["\"I\"", "sqdata.cdcop"]);
    converter(&folder, "OPTIONS CONFLUENT REPOSITORY ftp://localhost;")
        .run()
        .shows_wrong_usage(&["sqdata.registry"]);

    let table = folder.write("pay.sql", "CREATE TABLE BANK.PAY (\"Net Pay\" char(3))");
    let stripped = converter(&folder, "OPTIONS STRIP TRAILING SPACES;").with(&["--schema", &table]);
    folder.write("feed", RECORD.replace("\"1\"", "\"1  \""));
    assert_eq!(outline(&json_lines(&stripped.catch_up().stdout), &["/after_image/Net Pay"]), ["1"]);
    let script = folder.write("s.sqd", "OPTIONS NAMESPACE 'com.acme';");
    let schema = Afterimage::command(&["schema", &table, "--as", "avro", "--script", &script]);
    assert!(schema.run().succeeds().stdout.contains("com.acme.bank.pay"));

    let manual = include_str!("../../../../docs/scripts.md");
    let table = manual.split_once("| Option | Setting |").unwrap().1.split("\n\n").next().unwrap();
    let listed =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split([' ', '(', '`']).next());
    assert_eq!(
        Vec::from_iter(listed),
        ["METADATA", "CDCOP", "ISO8601", "[USE]", "NAMESPACE", "STRIP", "CONFLUENT"]
    );
}

#[test]
fn what_has_no_effect_is_accepted_with_a_notice() {
    let manual = include_str!("../../../../docs/scripts.md");
    let table = manual.split_once("are accepted with a notice").unwrap().1;
    let listed = Vec::from_iter(table.split('`').skip(1).step_by(2));
    assert_eq!(listed.len(), 7);
    let plain = convert("OPTIONS ISO8601;").stdout;
    for words in listed.into_iter().map(|it| it.trim_end_matches(" n")) {
        for written in [words.to_owned(), words.to_lowercase().replace(" = ", "=")] {
            let script = match words {
                "ACCEPT ALL" => format!("DATASTORE cdc:///bank OF UTSCDC AS CDCIN {written};"),
                "COMMIT" => format!("{written} EVERY 500;"),
                "RDBMS" => format!("{written} ODBC bank;"),
                "MAX IN FLIGHT" => format!("OPTIONS {written} 9;"),
                _ => format!("OPTIONS {written}, ISO8601;"),
            };
            assert_eq!(convert(&script).says(&format!("{words} has no effect")).stdout, plain);
        }
    }
    converter(&Folder::new(), "OPTIONS APPLICATION ENCODING SCHEME = 1047;")
        .run()
        .shows_wrong_usage(&["s.sqd:1:9", "only APPLICATION ENCODING SCHEME = 1208"]);
}
