//! Letter case, padding and output schemas; and the ways in which a script may be typed.

use afterimage_testbed::Database;
use serde_json::json;

use crate::fixtures::{BANK, database, example, json_lines, outline, pipeline};
use crate::python;
use crate::support::{Afterimage, Folder};

const PART: &str = r#"
    CREATE TABLE "Part" ("No" int PRIMARY KEY, price numeric(5, 1), bin char(5), note text);
    INSERT INTO "Part" VALUES (1, 2.5, 'A1', 'unlisted')"#;
const DDL: &str = "CREATE TABLE OLD.PART (BIN CHAR(3), PRICE DECIMAL(4, 3), NO INTEGER)";

fn printed(source: &Database, format: &str, arguments: &[&str]) -> String {
    pipeline(source, &["-", "--format", format]).with(arguments).catch_up().stdout
}

#[test]
fn names_take_a_case_and_chars_lose_their_padding() {
    let source = database(PART);
    let upper = printed(&source, "sqdata-json", &["--set", "names.case=upper"]);
    assert_eq!(
        outline(&json_lines(&upper), &["/object_name", "/after_image/BIN"]),
        ["PUBLIC.PART|A1   "]
    );
    let lower =
        printed(&source, "debezium", &["--set", "names.case=lower", "--set", "char.padding=trim"]);
    assert_eq!(
        outline(&json_lines(&lower), &["/source/table", "/after/no", "/after/bin"]),
        ["part|1|A1"]
    );
}

#[test]
fn an_output_schema_dictates_names_order_width_and_scale_in_every_format() {
    let (source, folder) = (database(PART), Folder::new());
    let setting = format!("output.schema={}", folder.write("old.ddl", DDL));
    for format in ["debezium", "unisys", "connx", "sqdata-json"] {
        let text = printed(&source, format, &["--set", &setting]);
        let places = ["BIN", "A1 ", "PRICE", "2.500", "NO"].map(|part| text.rfind(part));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
        assert!(
            text.contains("PART") && !text.contains("A1  ") && !text.contains("unlisted"),
            "{text}"
        );
    }
    pipeline(&source, &[&folder.path("avro"), "--format", "sqdata-avro"]).set(&setting).catch_up();
    let image = &python::decode_container(&folder.path("avro"))[0]["after_image"];
    assert_eq!(*image, json!({"bin": "A1 ", "price": "2.500", "no": 1}));

    source.execute(r#"INSERT INTO "Part" VALUES (2, 10)"#);
    pipeline(&source, &["-"]).set(&setting).refuses(&["(No=2)", "PRICE", "10.0"]);
}

#[test]
fn an_xsd_can_be_the_output_schema() {
    let (source, old, folder) = (database(PART), Database::create(), Folder::new());
    old.execute(r#"CREATE TABLE "PART" ("PRICE" numeric(6, 2), "NO" int PRIMARY KEY)"#);
    let xsd = Afterimage::command(&["schema", &old.url(), "--as", "xsd"]).run().succeeds().stdout;
    let setting = format!("output.schema={}", folder.write("old.xsd", &xsd));
    let text = printed(&source, "sqdata-json", &["--set", &setting]);
    assert!(text.contains(r#""after_image":{"PRICE":2.50,"NO":1}"#), "{text}");
}

#[test]
fn line_ends_a_byte_order_mark_and_letter_case_change_nothing() {
    let (source, folder) = (database(BANK), Folder::new());
    source.execute("INSERT INTO payment VALUES (1, 2, 5, '2025-06-30'), (1, 3, 0, '2025-06-30')");
    let text = std::fs::read_to_string(example("periods.sqd")).unwrap();
    let text = text.replace("AS op", "AS 'op'").replace("AS period", "AS 'period'");
    let outside_quotes = |case: fn(&str) -> String| {
        let parts = text[text.find("OPTIONS").unwrap()..].split('\'').enumerate();
        let parts = parts.map(|(at, part)| if at % 2 == 0 { case(part) } else { part.to_owned() });
        parts.collect::<Vec<_>>().join("'")
    };
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let variants =
        [&text, &windows, &outside_quotes(str::to_lowercase), &outside_quotes(str::to_uppercase)];
    let outputs = variants.map(|variant| {
        let script = folder.write("variant.sqd", variant);
        printed(&source, "sqdata-json", &["--script", &script, "--tables", "payment"])
    });
    assert_eq!(outline(&json_lines(&outputs[0]), &["/seq", "/period"]), ["1|DAY", "2|QUARTER"]);
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:#?}");
}
