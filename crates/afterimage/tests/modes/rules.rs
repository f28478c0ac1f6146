//! How rules choose modes, name their columns and read a change's metadata.

use crate::fixtures::{ITEMS, Route, mode, on_each_target};
use crate::support::{Afterimage, Folder, Store};

#[test]
fn one_table_feeds_a_mirror_and_a_history_through_the_rules_that_they_share() {
    on_each_target(|target| {
        let rules = r#"
            [[rules]]
            table = "item"
            mask = { note = "UPPER(note)" }

            [[rules]]
            table = "item"
            mode = "mirror"
            filter = "id > 1"

            [[rules]]
            table = "item"
            mode = "history"
            to_table = "*_history"
            rename = { name = "label", _valid_from = "since", _valid_to = "upto" }
        "#;
        let route = Route::loaded(target, rules);
        route.deliver(&["UPDATE item SET note = 'c'", "ALTER TABLE item ADD size int DEFAULT 5"]);
        route.deliver(&["INSERT INTO item VALUES (3, 'pin')"]);
        route.expect("SELECT * FROM item ORDER BY id", &["2|nut|C|5", "3|pin|NULL|5"]);
        route.expect(
            "SELECT label, note, size FROM item_history WHERE id = 1 OR upto IS NOT NULL ORDER BY id, since",
            &["bolt|A|NULL", "bolt|C|5", "nut|B|NULL"],
        );
        route.verify();
        route.pipeline.verb("check").run().succeeds();

        route.change_rules(&rules.replace("upto", "ended"));
        route.source.execute("DELETE FROM item");
        route.pipeline.refuses(&["has upto, which the rules now call ended"]);
    });
}

#[test]
fn a_rule_reads_a_changes_metadata_which_verify_passes_over() {
    let target = Store::postgres();
    let rules = r#"
        [[rules]]
        table = "item"
        compute = { op = "CHANGE_OPERATION()", at = "CHANGE_TIME()", tx = "CHANGE_TRANSACTION()", who = "CHANGE_USER()" }

        [[rules]]
        table = "item"
        mode = "mirror"

        [[rules]]
        table = "item"
        mode = "log"
        to_table = "deletes"
        filter = "CHANGE_OPERATION() = 'delete'"
    "#;
    let route = Route::loaded(&target, rules);
    route.deliver(&[
        "INSERT INTO item VALUES (3, 'pin')",
        "UPDATE item SET name = 'cap' WHERE id = 3; DELETE FROM item WHERE id = 2",
    ]);
    route.expect("SELECT id, op, who FROM item ORDER BY id", &["1|load|NULL", "3|update|NULL"]);
    route.expect(
        "SELECT d.id, d.op, i.id FROM deletes d JOIN item i ON (i.at, i.tx) = (_committed_at, _transaction)",
        &["2|delete|3"],
    );
    route.verify();
}

#[test]
fn schema_prints_a_modes_columns_and_key() {
    let (source, folder) = (Store::postgres(), Folder::new());
    source.execute(ITEMS);
    let rules = folder.write("rules.toml", format!("names.case = \"upper\"\n{}", mode("history")));
    let schema = Afterimage::command(&["schema", &source.url(), "--as", "sql", "--config", &rules]);
    let sql = schema.run().succeeds().stdout.replace('"', "");
    assert!(sql.contains("_VALID_TO") && sql.contains("PRIMARY KEY (ID, _VALID_FROM)"), "{sql}");
}

#[test]
fn a_mistake_in_a_mode_is_refused_before_anything_is_written() {
    let target = Store::sqlite();
    let route = Route::new(Store::sqlite(), &target, "");
    route.source.execute(ITEMS);
    for (rules, phrases) in [
        (mode("histroy"), ["no mode named histroy", "did you mean history?"]),
        (mode("mirror") + &mode("history"), ["both make item", "to_table"]),
        (mode("history") + "rename = { note = \"_User\" }", ["two columns named _user", "rename"]),
        (mode("log") + "rename = { _valid_to = \"x\" }", ["_valid_to", "rules.toml"]),
    ] {
        route.change_rules(&rules);
        route.pipeline.with(&["--once"]).run().shows_wrong_usage(&phrases);
    }
    let folder = Folder::new();
    let rules = folder.write("rules.toml", mode("history"));
    let to_file = Afterimage::replicate(route.source.url(), folder.path("out.xml"));
    to_file.with(&["--config", &rules]).run().shows_wrong_usage(&["history needs a database"]);
}

#[test]
fn a_mirror_is_not_taken_for_a_history() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("mirror"));
        route.change_rules(&mode("history"));
        route.source.execute("UPDATE item SET name = 'pin'");
        route.pipeline.refuses(&["is no history", "to_table"]);
        route.expect("SELECT * FROM item ORDER BY id", &["1|bolt|a", "2|nut|b"]);
    });
}

#[test]
fn a_new_pipeline_with_no_rule_does_not_take_a_past_for_a_mirror() {
    on_each_target(|target| {
        for name in ["soft_delete", "history", "log"] {
            let renamed = format!("to_table = \"{name}\"");
            let route = Route::loaded(target, &(mode(name) + &renamed));
            route.deliver(&["DELETE FROM item WHERE id = 2"]);
            route.pipeline.removal().run().succeeds();
            route.change_rules(&(mode("mirror") + &renamed));
            route.pipeline.with(&["--reload"]).refuses(&[&format!("so it has the mode {name}")]);
        }
    });
}
