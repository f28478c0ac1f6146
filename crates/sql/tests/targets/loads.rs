//! Loads that go on among changes, and reloads that write only the differences.

use std::collections::BTreeMap;

use afterimage_model::LoadStage::{Done, Fill, Reconcile};
use afterimage_model::{Digits, Event, Type};
use afterimage_testbed::PostgresServer;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bench::{Bench, commit};
use crate::events::{INT, Source, TEXT};

on_every_database![
    a_reload_writes_only_the_rows_that_differ,
    a_value_of_any_type_is_rewritten_only_if_it_differs,
    a_load_outlasts_restarts_and_a_missing_row_is_no_mismatch,
    a_reload_that_starts_afresh_forgets_what_it_had_noted,
    a_unique_value_moves_out_of_a_stale_row,
    a_stale_row_keeps_what_only_the_target_has,
    a_table_with_no_key_is_replaced_in_one_commit,
    a_key_with_no_index_may_be_null_or_repeated,
    a_reload_goes_on_through_an_alteration_and_a_clear,
    a_reload_ends_with_its_table_or_its_pipeline,
    a_value_that_does_not_fit_names_its_row,
    a_reload_among_random_changes_ends_as_the_source,
];

fn item() -> Source {
    Source::new("item", &[("*id", INT), ("name", TEXT)])
}

/// Makes triggers that list each write to `item` in `written`.
fn watch(bench: &Bench) {
    bench.execute("CREATE TABLE written (what text)");
    for (verb, row) in [("INSERT", "NEW"), ("UPDATE", "NEW"), ("DELETE", "OLD")] {
        let head = format!("CREATE TRIGGER on_{verb} AFTER {verb} ON item FOR EACH ROW");
        let body = format!("INSERT INTO written VALUES (concat('{verb} ', {row}.id))");
        bench.execute(&match bench {
            Bench::Sqlite(_) => format!("{head} BEGIN {body}; END"),
            Bench::Mysql(_) => format!("{head} {body}"),
            Bench::Postgres(_) => format!(
                "CREATE FUNCTION on_{verb}() RETURNS trigger LANGUAGE plpgsql AS
                   $$ BEGIN {body}; RETURN NULL; END $$;
                 {head} EXECUTE FUNCTION on_{verb}();
                 ALTER TABLE item ENABLE ALWAYS TRIGGER on_{verb}"
            ),
        });
    }
}

fn a_reload_writes_only_the_rows_that_differ(bench: &Bench) {
    let (item, mut rows) = (item(), Vec::from_iter((10..5000).map(|id| format!("{id}|n{id}"))));
    let old = ["1|gone", "2|old", "3|~", "4|~", "5|"].map(String::from);
    bench.apply(&Vec::from_iter(rows.iter().chain(&old).map(|row| item.insert(row))));
    watch(bench);
    rows.extend(["2|new", "3|", "4|~", "5|~", "6|added"].map(String::from));
    assert_eq!(bench.apply(&item.reload(&rows)), []);
    rows.sort();
    assert_eq!(bench.table("item"), rows);
    assert_eq!(
        bench.table("written"),
        ["DELETE 1", "INSERT 6", "UPDATE 2", "UPDATE 3", "UPDATE 5"]
    );
    assert_eq!(bench.table_names(), ["afterimage_checkpoint", "item", "written"]);
}

fn a_value_of_any_type_is_rewritten_only_if_it_differs(bench: &Bench) {
    let money = Type::Decimal(Some(Digits { precision: 30, scale: 2 }));
    let uuid = |last| format!("00000000-0000-0000-0000-00000000000{last}");
    let values = [
        (Type::Boolean, "true", "false"),
        (Type::BigInt, "9007199254740993", "9007199254740992"),
        (money, "12345678901234567890.10", "12345678901234567890.11"),
        (Type::Real, "1.0000001", "1.0000002"),
        (Type::Double, "0.1", "0.10000000000000002"),
        (Type::Text(Some(9)), "é,'\\", "e,'\\"),
        (Type::Char(2), "a ", "A "),
        (Type::Binary, "00FF", "00FF00"),
        (Type::Date, "2024-02-29", "2024-03-01"),
        (Type::Time(3), "23:59:59.5", "23:59:59"),
        (Type::Timestamp(6), "2024-01-01 00:00:00.000001", "2024-01-01 00:00:00"),
        (Type::TimestampTz(0), "2024-01-01 01:00:00+00", "2024-01-01 00:00:00+00"),
        (Type::Uuid, &uuid(1), &uuid(2)),
        (Type::Json, r#"{"a": 1}"#, r#"{"a":1}"#),
    ];
    let names = Vec::from_iter((0..values.len()).map(|at| format!("c{at}")));
    let columns = names.iter().zip(values).map(|(name, (ty, ..))| (name.as_str(), ty));
    let item = Source::new("item", &[vec![("*id", INT)], columns.collect()].concat());
    let row = |id: usize, changed: usize| {
        let cells =
            values.iter().enumerate().map(|(at, it)| if at == changed { it.2 } else { it.1 });
        format!("{id}|{}", Vec::from_iter(cells).join("|"))
    };
    let ids = 0..=values.len();
    bench.apply(&Vec::from_iter(ids.clone().map(|id| item.insert(&row(id, usize::MAX)))));
    watch(bench);
    bench.apply(&item.reload(&Vec::from_iter(ids.map(|id| row(id, id)))));
    let mut updates = Vec::from_iter((0..values.len()).map(|id| format!("UPDATE {id}")));
    updates.sort();
    assert_eq!(bench.table("written"), updates);

    for (at, (ty, kept, stale)) in values.into_iter().enumerate().filter(|it| it.1.0 != Type::Json)
    {
        let keyed = Source::new(&format!("k{at}"), &[("*a", INT), ("*b", ty), ("state", TEXT)]);
        let old = [(kept, "old"), (stale, "stale")];
        bench.apply(&old.map(|(key, state)| keyed.insert(&format!("1|{key}|{state}"))));
        bench.apply(&keyed.reload(&[format!("1|{kept}|new")]));
        assert_eq!(bench.rows(&format!("SELECT state FROM k{at}")), ["new"], "{ty}");
    }
}

/// PostgreSQL's shared server may have been built without ICU, which a loose collation needs.
fn with_loose_collations(rule: fn(&Bench)) {
    let server = PostgresServer::start_newest(&[]);
    let postgres = Bench::Postgres(Box::new(server.database()));
    [Bench::sqlite(), postgres, Bench::mysql()].iter().for_each(rule);
}

fn create_with_loose_collation(bench: &Bench) -> Source {
    let ty = match bench {
        Bench::Sqlite(_) => "text COLLATE NOCASE",
        Bench::Mysql(_) => "varchar(9) CHARSET latin1 COLLATE latin1_swedish_ci",
        Bench::Postgres(_) => {
            bench.execute(
                "CREATE COLLATION loose
                 (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
            );
            "text COLLATE loose"
        }
    };
    bench.execute(&format!("CREATE TABLE word (id {ty} PRIMARY KEY, name {ty})"));
    Source::new("word", &[("*id", TEXT), ("name", TEXT)])
}

#[test]
fn a_difference_that_the_collation_ignores_is_a_difference() {
    with_loose_collations(|bench| {
        let word = create_with_loose_collation(bench);
        bench.apply(&["a|x", "b|x", "c|x", "d|x", "é|é"].map(|row| word.insert(row)));
        bench.apply(&word.reload(&["A|x", "b|X", "c|x ", "é|é"]));
        assert_eq!(bench.table("word"), ["A|x", "b|X", "c|x ", "é|é"]);
    });
}

#[test]
fn two_source_keys_that_the_target_takes_for_one_are_refused() {
    with_loose_collations(|bench| {
        let word = create_with_loose_collation(bench);
        bench.refuses(&word.reload(&["a|x", "A|y"]), &["word (id=A)"]);
        bench.apply(&[word.insert("a|x")]);
        bench.refuses(&[word.insert("A|y")], &["word (id=A)"]);
        bench.refuses(&word.reload(&["a|x", "A|y"]), &["word (id=A)"]);
        bench.refuses(&word.reload(&["A|y", "a|x"]), &["word (id="]);
        assert_eq!(bench.table("word"), ["a|x"]);
    });
}

/// Each call of `apply` is a run of its own.
fn a_load_outlasts_restarts_and_a_missing_row_is_no_mismatch(bench: &Bench) {
    for (name, stage) in [("filled", Fill), ("reconciled", Reconcile)] {
        let t = Source::new(name, &[("*id", INT), ("name", TEXT), ("large", TEXT)]);
        bench.apply(&[
            t.insert("1|a|x"),
            t.insert("2|b|x"),
            t.insert("9|unsent|x"),
            t.load(stage.clone()),
        ]);
        bench.apply(&t.rows(&["1|a|x", "3|c|x", "3|c2|x", "3|c|x"]));
        let changes = [
            t.update("4", "4|whole|x"),
            t.update("5", "5|partial|_"),
            t.delete("6"),
            t.insert("2|again|y"),
            t.update("3", "7|moved|_"),
        ];
        for policy in ["stop", "insert"] {
            let counts = bench.try_apply(&[("on_missing_row", policy)], &changes).unwrap();
            assert_eq!(counts, []);
        }
        bench.apply(&[t.load(Done), t.load(Done)]);
        let mut rows = vec!["1|a|x", "2|again|y", "4|whole|x", "7|moved|x"];
        rows.extend((stage == Fill).then_some("9|unsent|x"));
        assert_eq!(bench.table(name), rows);
        bench.refuses(&[t.update("5", "5|partial|_")], &["no such row"]);
    }
}

fn a_reload_that_starts_afresh_forgets_what_it_had_noted(bench: &Bench) {
    let item = item();
    bench.apply(&[vec![item.load(Reconcile)], item.rows(&["1|a", "2|b"])].concat());
    // This start is rolled back, and the first goes on.
    bench.claimed(&[]).apply(&[item.load(Reconcile)]).unwrap();
    bench.apply(&[vec![item.load(Done), item.load(Reconcile)], item.rows(&["1|a"])].concat());
    assert_eq!(bench.table("item"), ["1|a", "2|b"]);
    bench.apply(&item.reload(&["2|b"]));
    assert_eq!(bench.table("item"), ["2|b"]);
}

fn a_unique_value_moves_out_of_a_stale_row(bench: &Bench) {
    bench.execute("CREATE TABLE item (id int PRIMARY KEY, name varchar(9) NOT NULL UNIQUE)");
    let item = item();
    bench.apply(&["1|a", "2|b", "3|c", "4|d", "5|e", "6|f"].map(|row| item.insert(row)));
    bench.apply(&[vec![item.load(Reconcile)], item.rows(&["1|b", "7|c"])].concat());
    bench.apply(&[item.insert("8|d"), item.whole_update("7", "5|f")]);
    bench.refuses(&item.rows(&["9|b"]), &["item (id=9)"]);
    bench.refuses(&item.rows(&["2|z", "9|z"]), &["item (id=9)"]);
    bench.apply(&[item.rows(&["2|a"]), vec![item.load(Done)]].concat());
    assert_eq!(bench.table("item"), ["1|b", "2|a", "5|f", "8|d"]);
}

fn a_stale_row_keeps_what_only_the_target_has(bench: &Bench) {
    let swapped = |name, constraint| {
        bench.execute(&format!(
            "CREATE TABLE {name} (id int PRIMARY KEY, name varchar(9) {constraint}, note text);
             INSERT INTO {name} VALUES (1, 'a', 'mine'), (2, 'b', 'ours')"
        ));
        Source::new(name, &[("*id", INT), ("name", TEXT)]).reload(&["1|b", "2|a"])
    };
    bench.apply(&swapped("item", "UNIQUE"));
    assert_eq!(bench.table("item"), ["1|b|mine", "2|a|ours"]);
    bench.refuses(&swapped("firm", "NOT NULL UNIQUE"), &["a value in note"]);
    assert_eq!(bench.table("firm"), ["1|a|mine", "2|b|ours"]);
}

fn a_table_with_no_key_is_replaced_in_one_commit(bench: &Bench) {
    let (log, mut target) = (Source::new("log", &[("line", TEXT)]), bench.claimed(&[]));
    commit(&mut *target, &[log.insert("a"), log.insert("b")]).unwrap();
    target.apply(&[log.load(Reconcile)]).unwrap();
    assert_eq!(bench.table("log"), ["a", "b"]);
    commit(&mut *target, &[log.rows(&["a", "a", "c"]), vec![log.load(Done)]].concat()).unwrap();
    assert_eq!(bench.table("log"), ["a", "a", "c"]);
}

fn a_key_with_no_index_may_be_null_or_repeated(bench: &Bench) {
    bench.execute(
        "CREATE TABLE item (id int, name text);
         INSERT INTO item VALUES (NULL, 'old'), (1, 'a'), (1, 'a'), (2, 'b'), (2, 'b')",
    );
    bench.apply(&item().reload(&["~|new", "1|a"]));
    assert_eq!(bench.table("item"), ["1|a", "~|new"]);
}

fn a_reload_goes_on_through_an_alteration_and_a_clear(bench: &Bench) {
    let (old, new) =
        (item(), Source::new("item", &[("*id", Type::BigInt), ("name", TEXT), ("n", INT)]));
    bench.apply(&[old.insert("1|a"), old.insert("2|stale")]);
    let altered = vec![old.alter(&new, "_|_|7")];
    let parts =
        [vec![old.load(Reconcile)], old.rows(&["1|a"]), altered, new.rows(&["5000000000|b|8"])];
    bench.apply(&parts.concat());
    bench.apply(&[new.load(Done)]);
    assert_eq!(bench.table("item"), ["1|a|7", "5000000000|b|8"]);
    bench.apply(&[new.load(Reconcile), new.clear(), new.insert("3|c|9"), new.load(Done)]);
    assert_eq!(bench.table("item"), ["3|c|9"]);
}

fn a_reload_ends_with_its_table_or_its_pipeline(bench: &Bench) {
    let item = item();
    bench.apply(&[item.insert("1|a"), item.load(Reconcile)]);
    assert_eq!(bench.table_names().len(), 3);
    bench.apply(&[item.drop_table()]);
    assert_eq!(bench.table_names(), ["afterimage_checkpoint"]);
    bench.refuses(&[item.update("1", "_|b")], &["no such row"]);
    bench.apply(&[item.load(Reconcile)]);
    bench.connect("default", &[]).delete_checkpoint().unwrap();
    assert_eq!(bench.table_names(), ["item"]);
}

fn a_value_that_does_not_fit_names_its_row(bench: &Bench) {
    bench.execute("CREATE TABLE item (id int PRIMARY KEY, name int)");
    bench.refuses(&item().reload(&["1|1", "2|two", "3|3", "4|1.5e0"]), &["item (id=", "name"]);
}

/// The target starts out of date, with unique values in the wrong rows.
fn a_reload_among_random_changes_ends_as_the_source(bench: &Bench) {
    bench.execute("CREATE TABLE item (id int PRIMARY KEY, name varchar(9) NOT NULL UNIQUE)");
    let (item, mut random) = (item(), StdRng::seed_from_u64(2));
    let mut source: BTreeMap<u32, u32> = (0..300).map(|id| (id * 2, id)).collect();
    bench.apply(&Vec::from_iter((0..300).map(|id| item.insert(&format!("{id}|{}", id * 7 % 300)))));
    bench.apply(&[item.load(Reconcile)]);
    for start in (0..600).step_by(60) {
        let mut events: Vec<Event> = Vec::new();
        for _ in 0..30 {
            let [id, new_id, name] = [(); 3].map(|()| random.random_range(0..600));
            let existed = source.remove(&id).is_some();
            if source.contains_key(&new_id) || source.values().any(|&it| it == name) {
                events.extend(existed.then(|| item.delete(&id.to_string())));
                continue;
            }
            source.insert(new_id, name);
            let row = format!("{new_id}|{name}");
            events.push(if existed {
                item.whole_update(&id.to_string(), &row)
            } else {
                item.insert(&row)
            });
        }
        let range = source.range(start..start + 60).map(|(id, name)| format!("{id}|{name}"));
        assert_eq!(bench.apply(&[events, item.rows(&Vec::from_iter(range))].concat()), []);
    }
    bench.apply(&[item.load(Done)]);
    let mut rows = Vec::from_iter(source.iter().map(|(id, name)| format!("{id}|{name}")));
    rows.sort();
    assert_eq!(bench.table("item"), rows);
}
