//! Several pipelines that write to one table.

use std::thread;

use crate::fixtures::{ITEMS, KINDS, Route, assert_no_overlap, mode, on_each_target};
use crate::support::Store;

fn tenant(name: &str, kept_as: &str) -> String {
    mode(kept_as)
        + &format!(
            "to_schema = \"public\"\ncompute = {{ tenant = \"'{name}'\" }}\nkey = [\"tenant\", \"*\"]\n"
        )
}

/// Does everything that touches many rows. `others` is called after each step.
fn live_a_full_life(route: &Route, name: &str, others: &dyn Fn()) {
    let truncate = match route.source {
        Store::Sqlite(_) => "DELETE FROM item",
        _ => "TRUNCATE item",
    };
    let step = |sql: &str| {
        route.deliver(&[sql]);
        route.verify();
        others();
    };
    step(truncate);
    step(&format!(
        "INSERT INTO item VALUES (1, '{name}', '{name}'), (3, 'pin', 'c'), (4, 'rod', 'd')"
    ));
    route.source.execute("DELETE FROM item WHERE id = 4");
    route.reload();
    step("UPDATE item SET name = 'peg' WHERE id = 3");

    route.target.execute(&format!("UPDATE item SET id = 8 WHERE tenant = '{name}' AND id = 3"));
    route.pipeline.verb("verify").with(&["--repair"]).run().succeeds();
    step("UPDATE item SET note = 'e' WHERE id = 3");
    for migration in [
        &format!("ALTER TABLE item ADD colour varchar(9) DEFAULT '{name}'"),
        "ALTER TABLE item DROP COLUMN name",
        "ALTER TABLE item RENAME COLUMN note TO remark",
    ] {
        step(migration);
        step("UPDATE item SET id = id + 10 WHERE id > 1");
    }
}

fn three_tenants(target: &Store, kept_as: &str) {
    let names = ["a", "b", "c"];
    let routes = names
        .iter()
        .zip(KINDS)
        .map(|(name, source)| Route::new(source(), target, &tenant(name, kept_as)));
    let routes = Vec::from_iter(routes);
    routes.iter().for_each(|route| _ = route.deliver(&[ITEMS]));
    for (route, name) in routes.iter().zip(names) {
        // A column that another tenant adds is NULL here, and so is left out.
        let others = || {
            let rows = target.rows(&format!("SELECT * FROM item WHERE tenant <> '{name}'"));
            let mut rows = Vec::from_iter(
                rows.into_iter().map(|row| Vec::from_iter(row.into_iter().flatten())),
            );
            rows.sort();
            rows
        };
        let before = others();
        assert!(before.len() >= 4);
        live_a_full_life(route, name, &|| {
            assert_eq!(others(), before, "{name} at {}", target.url())
        });
    }
    routes.iter().for_each(Route::verify);
}

#[test]
fn three_tenants_reload_truncate_repair_and_alter_without_touching_each_other() {
    on_each_target(|target| {
        three_tenants(target, "mirror");
        let expected = ["a|1|a|a", "a|33|e|a", "b|1|b|b", "b|33|e|b", "c|1|c|c", "c|33|e|c"];
        crate::fixtures::expect(
            target,
            "SELECT tenant, id, remark, colour FROM item ORDER BY 1, 2",
            &expected,
        );
        crate::fixtures::expect(target, "SELECT COUNT(name), COUNT(note) FROM item", &["0|0"]);
    });
}

#[test]
fn so_do_three_that_share_a_history() {
    let target = Store::postgres();
    three_tenants(&target, "history");
    assert_no_overlap(&target, "item", "tenant, id");
}

#[test]
fn a_tenant_that_renames_or_drops_its_table_takes_only_its_own_rows() {
    on_each_target(|target| {
        let [a, b] = ["a", "b"].map(|name| Route::loaded(target, &tenant(name, "mirror")));
        a.deliver(&["CREATE TABLE other (id int PRIMARY KEY); ALTER TABLE item RENAME TO part"]);
        a.expect("SELECT tenant, name FROM part ORDER BY id", &["a|bolt", "a|nut"]);
        a.expect("SELECT tenant, name FROM item ORDER BY id", &["b|bolt", "b|nut"]);
        b.deliver(&["ALTER TABLE item RENAME TO part"]);
        a.deliver(&["DROP TABLE part"]);
        a.expect("SELECT tenant, name FROM part ORDER BY id", &["b|bolt", "b|nut"]);
        b.verify();
    });
}

#[test]
fn tenants_can_start_together_and_share_a_table_with_no_key() {
    on_each_target(|target| {
        let routes = ["a", "b", "c"]
            .map(|name| Route::new(Store::sqlite(), target, &tenant(name, "mirror")));
        thread::scope(|scope| {
            for Route { source, pipeline, .. } in &routes {
                source.execute("CREATE TABLE tag (name text); INSERT INTO tag VALUES ('x'), ('y')");
                scope.spawn(|| pipeline.catch_up());
            }
        });
        routes[0].deliver(&["DELETE FROM tag WHERE name = 'x'"]);
        routes[1].reload();
        routes[0].expect(
            "SELECT tenant, COUNT(*) FROM tag GROUP BY tenant ORDER BY 1",
            &["a|1", "b|2", "c|2"],
        );
    });
}

#[test]
fn a_reload_does_not_evict_another_tenants_row_for_a_unique_value() {
    on_each_target(|target| {
        let a = Route::loaded(target, &tenant("a", "mirror"));
        target.execute("CREATE UNIQUE INDEX one_name ON item (name)");
        let b = Route::new(Store::postgres(), target, &tenant("b", "mirror"));
        b.source.execute(ITEMS);
        assert_eq!(b.pipeline.with(&["--reload", "--once"]).run().code, Some(1));
        a.verify();
    });
}

#[test]
fn a_new_pipeline_is_refused_a_table_where_its_rows_could_not_be_told_apart() {
    on_each_target(|target| {
        let first = Route::loaded(target, &tenant("a", "mirror"));
        let owner = format!("the pipeline {} writes to", first.pipeline.name);
        let second = Route::new(Store::postgres(), target, "");
        second.source.execute(ITEMS);
        let reload = second.pipeline.with(&["--reload"]);
        for (rules, why) in [
            (String::new(), "no key column tells their rows apart"),
            (mode("mirror") + "compute = { tenant = \"'b'\" }", "no key column"),
            (tenant("a", "mirror"), "also with tenant = \"a\""),
            (tenant("b", "soft_delete"), "with the mode mirror"),
        ] {
            second.change_rules(&rules);
            reload.refuses(&[&owner, why]);
            assert!(reload.verb("check").run().stdout.contains(why));
        }
        first.verify();
    });
}

#[test]
fn two_plain_pipelines_share_a_table_only_if_they_began_before_that_was_checked() {
    let target = Store::postgres();
    let first = Route::loaded(&target, "");
    let second = Route::new(Store::postgres(), &target, "");
    second.deliver(&["CREATE TABLE other (id int PRIMARY KEY)"]);
    second.source.execute(ITEMS);
    second.pipeline.with(&["--reload"]).refuses(&[&first.pipeline.name, "remove"]);
    target.execute("DELETE FROM afterimage_checkpoint WHERE entry = 'database.checks_sharing'");
    assert!(second.reload().contains("so its rows may be deleted too"));
}

#[test]
fn a_repair_under_another_tenants_constant_changes_nothing() {
    on_each_target(|target| {
        let [a, b] = ["a", "b"].map(|name| Route::loaded(target, &tenant(name, "mirror")));
        a.deliver(&["DELETE FROM item WHERE id = 2; UPDATE item SET name = 'pin'"]);
        a.change_rules(&tenant("b", "mirror"));
        let repair = a.pipeline.verb("verify").with(&["--repair"]).run();
        assert_eq!(repair.says("also with tenant = \"b\"").code, Some(3));
        b.verify();
    });
}

#[test]
fn two_spellings_of_one_number_are_one_tenant() {
    on_each_target(|target| {
        target.execute("CREATE TABLE item (tenant int, id int, name text, note text, PRIMARY KEY (tenant, id))");
        let _first = Route::loaded(target, &tenant("1", "mirror"));
        let second = Route::new(Store::postgres(), target, &tenant("01", "mirror"));
        second.source.execute(ITEMS);
        second.pipeline.with(&["--reload"]).refuses(&["also with tenant"]);
    });
}

#[test]
fn a_tenants_past_survives_a_rename_and_its_undoing() {
    on_each_target(|target| {
        let rules =
            ["history", "log"].map(|it| tenant("a", it) + &format!("to_table = \"*_{it}\"\n"));
        let route = Route::loaded(target, &rules.concat());
        route.deliver(&[
            "UPDATE item SET name = 'pin' WHERE id = 1; ALTER TABLE item RENAME TO part",
        ]);
        route.expect(
            "SELECT name FROM part_history WHERE id = 1 ORDER BY _valid_from",
            &["bolt", "pin"],
        );
        let log = route.deliver(&["ALTER TABLE part RENAME TO item"]);
        assert!(log.contains("has a gap"), "{log}");
        route.expect(
            "SELECT name FROM item_history WHERE _valid_to IS NULL ORDER BY id",
            &["pin", "nut"],
        );
        route.expect("SELECT COUNT(*) FROM part_history WHERE _valid_to IS NULL", &["0"]);
        assert_no_overlap(target, "item_history", "id");
        route.expect(
            "SELECT _operation, name FROM item_log ORDER BY _sequence",
            &["load|bolt", "load|nut", "truncate|NULL", "load|nut", "load|pin"],
        );
    });
}

#[test]
fn in_mysql_the_rest_of_the_key_has_room_to_grow() {
    let target = Store::mysql();
    let route = Route::new(Store::postgres(), &target, &tenant("a", "history"));
    route.deliver(&["CREATE TABLE item (sku varchar(50) PRIMARY KEY)"]);
    route.deliver(&[
        "ALTER TABLE item ALTER sku TYPE varchar(100); INSERT INTO item VALUES (repeat('x', 100))",
    ]);
    route.expect("SELECT LENGTH(sku) FROM item", &["100"]);
}
