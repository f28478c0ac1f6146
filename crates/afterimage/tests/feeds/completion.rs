//! `partial_rows=complete`

use serde_json::{Value, json};

use crate::fixtures::{delete, load, reader_of, replicate};
use crate::support::unisys::{unit, whole};
use crate::support::{Afterimage, Folder, Store, rows};

const IN_OSLO: [&str; 5] = [
    "[[rules]]",
    "table = 'ITEM'",
    "filter = \"CITY = 'Oslo'\"",
    "mask = { PIN = \"RIGHT(PIN, 1)\" }",
    "compute = { LABEL = \"STRING(NAME, '@', CITY)\" }",
];

fn row(id: u32, name: &str, city: &str) -> String {
    let after = json!({ "ID": id.to_string(), "NAME": name, "CITY": city, "PIN": "1234" });
    unit("Insert", "", &after.to_string())
}

fn set(id: u32, column: &str, value: &str) -> String {
    unit("Update", &format!(r#"{{"ID":"{id}"}}"#), &json!({ column: value }).to_string())
}

fn completing(pipeline: Afterimage) -> Afterimage {
    pipeline.with(&["--partial-rows", "complete"])
}

fn with_store(pipeline: &Afterimage, folder: &Folder) -> Afterimage {
    pipeline.set(&format!("rows.store={}", folder.path("rows")))
}

/// From the folder's `feed` to its `events`.
fn converter(folder: &Folder) -> Afterimage {
    with_store(&completing(replicate(&folder.path("feed"), &folder.path("events"))), folder)
}

fn events(folder: &Folder) -> Vec<Value> {
    folder.read("events").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each event's operation and names: `u bolt>nut`.
fn outline(folder: &Folder) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let outline = |it: Value| {
        format!(
            "{} {}>{}",
            text(&it["op"]),
            text(&it["before"]["NAME"]),
            text(&it["after"]["NAME"])
        )
    };
    events(folder).into_iter().map(outline).collect()
}

#[test]
fn an_update_after_a_restart_has_both_images_and_its_transactions_id() {
    let folder = Folder::new();
    folder.append("feed", &[load(1, 1, &[row(1, "bolt", "Oslo")])]);
    let pipeline = converter(&folder);
    pipeline.catch_up();
    folder.append("feed", &[whole(7, &[set(1, "NAME", "nut"), delete(1)])]);
    pipeline.catch_up();
    let image = |name| json!({ "ID": "1", "NAME": name, "CITY": "Oslo", "PIN": "1234" });
    let [_, update, delete] = &events(&folder)[..] else { panic!("{}", folder.read("events")) };
    assert_eq!((&update["before"], &update["after"]), (&image("bolt"), &image("nut")));
    assert_eq!(delete["before"], image("nut"));
    assert!([update, delete].iter().all(|it| it["source"]["txId"] == "t7"), "{update}");
}

#[test]
fn a_load_that_is_run_again_and_a_reload_need_no_clear() {
    let folder = Folder::new();
    let loaded = load(1, 1, &[row(1, "bolt", "Oslo"), row(2, "gear", "Oslo")]);
    folder.append("feed", &[loaded.clone(), whole(1, &[set(1, "NAME", "nut")]), loaded]);
    let pipeline = converter(&folder);
    pipeline.catch_up();
    assert_eq!(outline(&folder), ["r >bolt", "r >gear", "u bolt>nut", "u nut>bolt"]);
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(outline(&folder)[4..8], ["d bolt>", "d gear>", "r >bolt", "r >gear"]);
}

#[test]
fn an_update_of_an_unknown_row_follows_on_missing_row() {
    for (policy, expected) in [("skip", &["c >gear"][..]), ("insert", &["c >nut", "c >gear"])] {
        let folder = Folder::new();
        folder.append("feed", &[whole(1, &[set(1, "NAME", "nut"), row(2, "gear", "Oslo")])]);
        let pipeline = converter(&folder);
        pipeline.refuses(&["ITEM (ID=1)", "--on-missing-row"]);
        pipeline.with(&["--on-missing-row", policy]).catch_up().says("ITEM");
        assert_eq!(outline(&folder), expected);
    }
}

#[test]
fn a_target_that_takes_messages_needs_a_store_that_was_filled_this_way() {
    let folder = Folder::new();
    let feed = folder.append("feed", &[load(1, 1, &[row(1, "bolt", "Oslo")])]);
    let plain = replicate(&feed, &folder.path("events"));
    completing(plain.clone()).run().shows_wrong_usage(&["needs rows.store"]);
    let plain = with_store(&plain, &folder);
    plain.catch_up();
    completing(plain.clone()).refuses(&["was filled without partial_rows=complete"]);
    folder.append("feed", &[whole(1, &[set(1, "CITY", "Rome")])]);
    completing(plain).with(&["--reload"]).catch_up();
    assert_eq!(outline(&folder), ["r >bolt", "t >", "r >bolt", "u bolt>bolt"]);
}

#[test]
fn rules_read_what_an_update_lacks_from_the_targets_table() {
    for copy in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        let folder = Folder::new();
        let loaded = [row(1, "bolt", "Oslo"), row(2, "gear", "Oslo"), row(3, "cog", "Rome")];
        let feed =
            folder.append("feed", &[load(1, 1, &loaded), whole(1, &[set(1, "NAME", "pin")])]);
        let pipeline = replicate(&feed, &copy.url()).with(&[
            "--config",
            &folder.append("rules.toml", &IN_OSLO),
            "--set",
            "names.case=lower",
        ]);
        pipeline.refuses(&["did not send", "partial_rows=complete"]);
        let pipeline = completing(pipeline);
        pipeline.with(&["--reload"]).catch_up();
        let changes = [set(1, "NAME", "nut"), set(1, "PIN", "5678"), set(2, "CITY", "Rome")];
        folder.append("feed", &[whole(2, &changes), whole(3, &[set(3, "NAME", "axle")])]);
        pipeline.catch_up();
        assert_eq!(copy.rows("SELECT id, pin, label FROM item"), rows(&["1|8|nut@Oslo"]));
        pipeline.verb("verify").run().succeeds();
        folder.append("feed", &[whole(4, &[set(3, "CITY", "Oslo")])]);
        pipeline.refuses(&["ID=3", "rows.store"]);
    }
}

#[test]
fn with_a_store_a_row_can_enter_a_databases_filter() {
    let folder = Folder::new();
    let changes = [set(3, "NAME", "axle"), set(3, "CITY", "Oslo")];
    let feed = folder.append("feed", &[load(1, 1, &[row(3, "cog", "Rome")]), whole(1, &changes)]);
    let (reader, copy) = reader_of(&feed);
    let reader = with_store(&completing(reader), &folder)
        .with(&["--config", &folder.append("rules.toml", &IN_OSLO)]);
    reader.verb("check").run().succeeds();
    reader.catch_up();
    assert_eq!(copy.rows("SELECT ID, PIN, LABEL FROM ITEM"), rows(&["3|4|axle@Oslo"]));
}

#[test]
fn a_parked_update_is_completed_when_it_is_replayed() {
    let folder = Folder::new();
    let rule = ["[[rules]]", "table = 'ITEM'", "compute = { LABEL = \"STRING(NAME, '@', CITY)\" }"];
    let changes = [whole(1, &[set(1, "NAME", "nut")]), whole(2, &[set(1, "CITY", "Rome")])];
    folder.append("feed", &[load(1, 1, &[row(1, "bolt", "Oslo")])]);
    let (reader, copy) = reader_of(&folder.path("feed"));
    let reader = with_store(&completing(reader), &folder).with(&[
        "--config",
        &folder.append("rules.toml", &rule),
        "--on-error",
        "park",
    ]);
    reader.catch_up();
    let refusal = "CREATE TRIGGER picky BEFORE UPDATE ON ITEM WHEN NEW.NAME = 'nut'
                   BEGIN SELECT RAISE(ABORT, 'no nuts'); END";
    copy.connect().execute_batch(refusal).unwrap();
    folder.append("feed", &changes);
    reader.catch_up().says("parked: 1");
    assert_eq!(copy.rows("SELECT LABEL FROM ITEM"), rows(&["bolt@Rome"]));
    copy.connect().execute_batch("DROP TRIGGER picky").unwrap();
    reader.parked("replay").run().succeeds();
    assert_eq!(copy.rows("SELECT LABEL FROM ITEM"), rows(&["nut@Rome"]));
}

#[test]
fn avro_takes_a_feed_of_partial_updates() {
    let folder = Folder::new();
    let messages = [load(1, 1, &[row(1, "bolt", "Oslo")]), whole(1, &[set(1, "NAME", "nut")])];
    folder.append("feed", &messages);
    let said = converter(&folder).with(&["--format", "sqdata-avro"]).catch_up().stderr;
    assert!(!said.contains("warning"), "{said}");
    let (reader, copy) = reader_of(&folder.path("events"));
    reader.with(&["--key", "ITEM=ID"]).catch_up();
    assert_eq!(copy.rows("SELECT NAME, CITY, PIN FROM ITEM"), rows(&["nut|Oslo|1234"]));
}

#[test]
fn after_the_rules_have_changed_a_reload_sends_a_clear() {
    let folder = Folder::new();
    folder.append("feed", &[load(1, 1, &[row(1, "bolt", "Oslo"), row(2, "gear", "Rome")])]);
    let under = |city: &str| {
        let rule = ["[[rules]]", "table = 'ITEM'", &format!("filter = \"CITY = '{city}'\"")];
        converter(&folder).named("one").with(&["--config", &folder.append(city, &rule)])
    };
    under("Oslo").catch_up();
    let in_rome = under("Rome");
    folder.append("feed", &[whole(1, &[set(1, "NAME", "nut")])]);
    in_rome.catch_up().says("as earlier rules cleaned and sent it");
    in_rome.with(&["--reload"]).catch_up();
    assert_eq!(outline(&folder), ["r >bolt", "t >", "r >gear"]);
}

#[test]
fn a_store_leaves_a_databases_own_rows_and_defaults_alone() {
    let folder = Folder::new();
    let short = unit("Insert", "", r#"{"ID":"3","NAME":"cog"}"#);
    let changes = [row(2, "gear", "Rome"), short, set(3, "NAME", "axle"), set(1, "NAME", "nut")];
    let (reader, copy) = reader_of(&folder.append("feed", &[whole(1, &changes)]));
    let table =
        "CREATE TABLE ITEM (ID text PRIMARY KEY, NAME text, CITY text DEFAULT 'Bern', PIN text);
                 INSERT INTO ITEM VALUES ('1', 'bolt', 'Oslo', '1')";
    copy.connect().execute_batch(table).unwrap();
    with_store(&completing(reader), &folder).catch_up();
    let expected = rows(&["1|nut|Oslo|1", "2|gear|Rome|1234", "3|axle|Bern|NULL"]);
    assert_eq!(copy.rows("SELECT * FROM ITEM ORDER BY ID"), expected);
}

#[test]
fn a_rule_that_fails_on_a_completed_row_names_its_message() {
    let folder = Folder::new();
    let rule = ["[[rules]]", "table = 'ITEM'", "compute = { DAY = \"TO_DATE(NAME, '%d%b%y')\" }"];
    let messages =
        [load(1, 1, &[row(1, "01JAN18", "Oslo")]), whole(1, &[set(1, "NAME", "31FEB18")])];
    let place = folder.append("feed", &messages) + ", line 2";
    let pipeline = converter(&folder).with(&["--config", &folder.append("rules.toml", &rule)]);
    pipeline.refuses(&[&format!("--skip '{place}'")]);
    pipeline.with(&["--skip", &place]).catch_up();
    assert_eq!(outline(&folder), ["r >01JAN18"]);
}

#[test]
fn with_no_load_and_no_store_a_row_outside_the_filter_is_only_a_guess() {
    let folder = Folder::new();
    let changes = [row(1, "bolt", "Oslo"), set(2, "NAME", "nut")];
    let (reader, _copy) = reader_of(&folder.append("feed", &[whole(1, &changes)]));
    let reader = completing(reader).with(&["--config", &folder.append("rules.toml", &IN_OSLO)]);
    reader.catch_up().says("(ID=2): the target lacks this row");
}
