//! Table rules, other than filters.

use afterimage_testbed::{Database, unique};
use openssl::{hash::MessageDigest, pkey::PKey, sign::Signer};

use crate::fixtures::{BANK, database, json_lines, outline, pipeline};
use crate::support::{Afterimage, Folder, SqliteFile, rows};

const CLIENT: &str = "
    CREATE TABLE client (tax_id text PRIMARY KEY, card text, password text, age int);
    INSERT INTO client VALUES ('SECRET-1', 'SECRET-1234', 'SECRET', 30)";
const CHANGES: &str = "
    INSERT INTO client VALUES ('SECRET-2', 'SECRET-5678', 'SECRET', -1);
    UPDATE client SET tax_id = 'SECRET-3', card = 'SECRET-0000' WHERE age = 30;
    DELETE FROM client WHERE age = 30";
const CONCEALING: &str = r#"
    hash.key = "pepper"
    [[rules]]
    table = "client"
    drop = ["password"]
    mask = { tax_id = "HASH(tax_id)", card = "RIGHT(card, 4)" }"#;

fn hmac_by_openssl(text: &str) -> String {
    let key = PKey::hmac(b"pepper").unwrap();
    let mut signer = Signer::new(MessageDigest::sha256(), &key).unwrap();
    let bytes = signer.sign_oneshot_to_vec(text.as_bytes()).unwrap();
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn assert_concealed(text: &str, trace: &str) {
    assert!(
        text.contains(trace) && !text.contains("SECRET") && !text.contains("password"),
        "{text}"
    );
}

#[test]
fn what_is_dropped_or_masked_is_in_no_message_and_no_schema() {
    let (source, folder) = (database(CLIENT), Folder::new());
    let rules = folder.write("rules.toml", CONCEALING);
    let formats = ["debezium", "unisys", "connx", "sqdata-json"];
    let pipelines = formats.map(|format| {
        pipeline(&source, &[&folder.path(format), "--format", format, "--config", &rules])
            .set("debezium.schemas=true")
    });
    pipelines.iter().for_each(|it| drop(it.catch_up()));
    source.execute(CHANGES);
    for (pipeline, format) in pipelines.iter().zip(formats) {
        pipeline.catch_up();
        assert_concealed(&folder.read(format), &hmac_by_openssl("SECRET-3"));
    }
    for kind in ["sql", "xsd", "avro"] {
        let schema = ["schema", &source.url(), "--as", kind, "--config", &rules];
        assert_concealed(&Afterimage::command(&schema).run().succeeds().stdout, "card");
    }
}

#[test]
fn what_is_dropped_or_masked_is_not_parked() {
    let (source, folder) = (database(CLIENT), Folder::new());
    let copy = database(
        "CREATE TABLE client (tax_id text PRIMARY KEY, card text, age int CHECK (age > 0))",
    );
    let rules = folder.write("rules.toml", CONCEALING);
    let pipeline = pipeline(&source, &[&copy.url(), "--config", &rules, "--on-error", "park"]);
    pipeline.catch_up();
    source.execute(CHANGES);
    pipeline.catch_up().says("parked: 1");
    let parked = pipeline.parked("export").run().succeeds().stdout;
    assert_concealed(&parked, &hmac_by_openssl("SECRET-2"));

    copy.execute("ALTER TABLE client DROP CONSTRAINT client_age_check");
    pipeline.parked("replay").run().succeeds();
    let expected = format!("{}|5678|-1", hmac_by_openssl("SECRET-2"));
    assert_eq!(copy.rows("SELECT * FROM client"), rows(&[&expected]));
}

#[test]
fn a_masked_column_that_is_renamed_stops_the_run() {
    let (source, folder) = (database(CLIENT), Folder::new());
    let rules = folder.write("rules.toml", CONCEALING);
    let mut running = pipeline(&source, &[&folder.path("feed"), "--config", &rules]).start();
    running
        .until("the load", || std::fs::metadata(folder.path("feed")).is_ok_and(|it| it.len() > 0));
    source.execute("ALTER TABLE client RENAME card TO pan; UPDATE client SET age = 31");
    running.wait().fails_with(&["card"]);
    assert_concealed(&folder.read("feed"), "1234");
}

#[test]
fn an_added_column_reaches_the_target_unless_a_rule_keeps_others() {
    let (source, copy, folder) = (database(BANK), Database::create(), Folder::new());
    let rules =
        "rules = [{ table = 'person', keep = ['id'] }, { table = 'company', drop = ['country'] }]";
    let pipeline = pipeline(&source, &[&copy.url(), "--config", &folder.write("r.toml", rules)]);
    pipeline.catch_up();
    for table in ["person", "company"] {
        source.execute(&format!("ALTER TABLE {table} ADD grade int DEFAULT 4"));
        source.execute(&format!("INSERT INTO {table} (id, grade) VALUES (2, 5)"));
    }
    pipeline.catch_up();
    assert_eq!(copy.rows("SELECT * FROM person ORDER BY id"), rows(&["1", "2"]));
    let companies = copy.rows("SELECT * FROM company ORDER BY id");
    assert_eq!(companies, rows(&["1|Difference Engines|4", "2|NULL|5"]));
}

#[test]
fn names_columns_keys_and_operations_change_in_load_and_stream_alike() {
    let (source, copy, folder) = (database(BANK), Database::create(), Folder::new());
    let rules = r#"
        [[rules]]
        table = "payment"
        to_schema = "books"
        to_table = "old_*"
        keep = ["amount", "memo"]
        rename = { memo = "note" }
        compute = { code = "STRING(branch, '/', number)", cents = "ROUND(amount * 100)" }
        key = ["code"]
        ignore = ["delete", "truncate"]
        replace = { update = "merge" }"#;
    let rules = folder.write("rules.toml", rules);
    let pipeline = pipeline(&source, &[&copy.url(), "--config", &rules, "--tables", "payment"]);
    let all = "SELECT code, amount, cents, note FROM books.old_payment ORDER BY code";
    pipeline.catch_up();
    assert_eq!(copy.rows(all), rows(&["7/1|120.50|12050|rent"]));

    copy.execute("DELETE FROM books.old_payment");
    source.execute(
        "UPDATE payment SET amount = 1; INSERT INTO payment VALUES (8, 1);
         UPDATE payment SET number = 2 WHERE branch = 8; DELETE FROM payment; TRUNCATE payment",
    );
    pipeline.catch_up();
    assert_eq!(copy.rows(all), rows(&["7/1|1.00|100|rent", "8/2|NULL|NULL|NULL"]));
}

#[test]
fn a_row_is_whole_once_the_large_value_that_it_lacks_is_dropped() {
    let source = database(
        "CREATE TABLE scan (id int PRIMARY KEY, image text, name text);
         ALTER TABLE scan ALTER image SET STORAGE EXTERNAL;
         INSERT INTO scan VALUES (1, repeat('x', 9000), 'deed')",
    );
    let folder = Folder::new();
    let pipelines = ["image", "name"].map(|column| {
        let rule = format!("[[rules]]\ntable = 'scan'\ndrop = ['{column}']");
        let rules = folder.write(&format!("{column}.toml"), &rule);
        Afterimage::command(&["replicate", &source.url(), &folder.path(column), "--config", &rules])
            .with(&["--format", "sqdata-json", "--partial-rows", "allow"])
            .named(&unique("test"))
    });
    pipelines.iter().for_each(|it| drop(it.catch_up()));
    source.execute("UPDATE scan SET id = 2");
    pipelines.iter().for_each(|it| drop(it.catch_up()));
    let operations = |feed| outline(&json_lines(&folder.read(feed)), &["/change_op"]);
    assert_eq!(operations("image"), ["I", "D", "I"]);
    assert_eq!(operations("name"), ["I", "U"]);
}

#[test]
fn rules_apply_to_a_feed() {
    let (source, copy, folder) = (database(CLIENT), SqliteFile::new(), Folder::new());
    let writer = pipeline(&source, &[&folder.path("feed"), "--format", "unisys"]);
    writer.catch_up();
    source.execute("UPDATE client SET card = 'SECRET-9999'; UPDATE client SET age = 31");
    writer.catch_up();
    let reader =
        Afterimage::replicate(folder.path("feed"), copy.url()).with(&["--key", "client=tax_id"]);
    let misspelled = folder.write("wrong.toml", CONCEALING.replace("\"password\"", "\"passwrd\""));
    reader
        .with(&["--config", &misspelled])
        .refuses(&["no column passwrd", "did you mean password?"]);
    reader.with(&["--config", &folder.write("rules.toml", CONCEALING)]).catch_up();
    let expected = format!("{}|9999|31", hmac_by_openssl("SECRET-1"));
    assert_eq!(copy.rows("SELECT * FROM client"), rows(&[&expected]));
}
