//! A publication that a DBA has made, read by a role that owns nothing.

use afterimage_testbed::{Database, PostgresServer, unique};

use crate::support::{Afterimage, SqliteFile, rows};
use crate::{ENTRIES, IDS, both_refuse, repair};

const PAGE: &str = include_str!("../../../../docs/privileges.md");
const PUBLICATIONS: &str = "
    SELECT p.xmin::text, to_jsonb(p)::text, obj_description(p.oid, 'pg_publication'),
           (SELECT array_agg(oid ORDER BY oid) FROM pg_publication_rel)::text
    FROM pg_publication p";

struct Managed {
    source: Database,
    copy: SqliteFile,
    /// Without the setting.
    plain: Afterimage,
    pipeline: Afterimage,
}

impl Managed {
    /// Runs the page's recipe as it stands, with other names for the role and the database.
    fn new(source: Database) -> Self {
        let (role, copy) = (unique("role"), SqliteFile::new());
        source.execute(&format!(
            "{ENTRIES}; CREATE TABLE customer (id int PRIMARY KEY); CREATE TABLE orders (id int PRIMARY KEY);
             CREATE TABLE secret (id int)"
        ));
        let section = PAGE.split_once("### On a publication that someone else made\n").unwrap().1;
        let recipe = section.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0;
        source.execute(&recipe.replace("carrier", &role).replace("orders", "orders, entry"));
        let url = format!(
            "postgres://{role}:secret@{}:{}/{}",
            source.host(),
            source.port(),
            source.name()
        );
        let plain = Afterimage::replicate(url, copy.url());
        let setting = section.split_once("--set ").unwrap().1.split_whitespace().next().unwrap();
        Self { pipeline: plain.set(setting), source, copy, plain }
    }

    fn loaded() -> Self {
        let managed = Self::new(Database::create());
        managed.pipeline.catch_up();
        managed
    }

    fn execute_each(&self, statements: &[&str]) {
        statements.iter().for_each(|sql| self.source.execute(sql));
    }
}

#[test]
fn every_command_works_and_the_publication_is_never_altered() {
    let Managed { source, copy, plain, pipeline } = Managed::new(Database::create());
    let before = source.rows(PUBLICATIONS);
    assert!(pipeline.verb("check").run().succeeds().stdout.ends_with("no problems\n"));
    pipeline.catch_up().says("lacks 1 of the tables, such as public.secret");
    source.execute("INSERT INTO entry VALUES (2); ALTER TABLE entry ADD size int DEFAULT 3");
    assert!(
        plain
            .verb("status")
            .with(&["--json"])
            .run()
            .succeeds()
            .stdout
            .contains(r#""is_behind":true"#)
    );
    plain.set("on_doubt=stop").catch_up();
    assert_eq!(copy.rows("SELECT id, size FROM entry ORDER BY id"), rows(&["1|3", "2|3"]));
    pipeline.with(&["--reload"]).catch_up();
    pipeline.verb("verify").run().succeeds();
    plain.verb("check").run().succeeds();

    plain.removal().run().succeeds().says("removed the slot");
    assert_eq!(
        source.rows("SELECT FROM pg_replication_slots WHERE database = current_database()"),
        rows(&[])
    );
    assert_eq!(source.rows(PUBLICATIONS), before);
}

#[test]
fn a_table_that_its_owner_adds_is_taken_on() {
    let managed = Managed::loaded();
    let mut running = managed.pipeline.start();
    running.until_following();
    managed.execute_each(&[
        "CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1); GRANT SELECT ON later TO PUBLIC",
        "ALTER PUBLICATION shop_changes ADD TABLE later",
        "INSERT INTO later VALUES (2)",
    ]);
    running.until("it arrives", || {
        managed.copy.try_rows("SELECT id FROM later") == Ok(rows(&["1", "2"]))
    });
    assert!(!running.stop().stderr.contains("reloading"));
}

#[test]
fn a_table_that_is_not_published_whole_is_refused() {
    let Managed { source, pipeline, plain, copy: _copy } = Managed::new(Database::create());
    both_refuse(&plain.set("postgres.publication=Shop"), &["no publication Shop", "shop_changes"]);
    source.execute("GRANT SELECT ON secret TO PUBLIC; ALTER TABLE secret ADD PRIMARY KEY (id)");
    let named = pipeline.with(&["--tables", "entry,secret"]);
    both_refuse(&named, &["lacks public.secret", "ADD TABLE"]);
    repair(&named, |sql| source.execute(sql));

    let mut faults =
        vec![("SET (publish = 'insert, update, delete')", "holds back some operations")];
    if source.value("SHOW server_version_num").as_str() >= "150000" {
        faults.push(("SET TABLE entry WHERE (id > 1)", "a row filter or a column list"));
        faults.push(("SET TABLE entry (id)", "a row filter or a column list"));
        source.execute("CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id); GRANT SELECT ON parted TO PUBLIC");
        faults.push(("SET (publish_via_partition_root = false); ALTER PUBLICATION shop_changes ADD TABLE parted", "each partition apart"));
    }
    for (fault, phrase) in faults {
        source.execute(&format!("ALTER PUBLICATION shop_changes {fault}"));
        both_refuse(&pipeline, &[phrase]);
        repair(&pipeline, |sql| source.execute(sql));
    }
    pipeline.catch_up();
}

#[test]
fn changes_that_it_held_back_for_a_time_are_healed() {
    let server = PostgresServer::start_newest(&[]);
    let alter = |change| format!("ALTER PUBLICATION shop_changes {change}");
    let remake =
        |list| format!("DROP PUBLICATION shop_changes; CREATE PUBLICATION shop_changes FOR {list}");
    let (all, in_schema) = (remake("ALL TABLES"), remake("TABLES IN SCHEMA public"));
    for (setup, [hide, show], table) in [
        ("", [alter("DROP TABLE entry"), alter("ADD TABLE entry")], "entry"),
        (
            "",
            [
                alter("SET (publish = 'update')"),
                alter("SET (publish = 'insert, update, delete, truncate')"),
            ],
            "entry",
        ),
        (&all, ["UNLOGGED", "LOGGED"].map(|it| format!("ALTER TABLE entry SET {it}")), "entry"),
        (
            &in_schema,
            ["entry SET SCHEMA aside", "aside.entry SET SCHEMA public"]
                .map(|it| format!("ALTER TABLE {it}")),
            "aside.entry",
        ),
    ] {
        let managed = Managed::new(server.database());
        managed.execute_each(&["CREATE SCHEMA aside; DROP TABLE secret", setup]);
        managed.pipeline.catch_up();
        managed.execute_each(&[&hide, &format!("INSERT INTO {table} VALUES (2)"), &show]);
        managed.pipeline.catch_up().says("reloading public.entry");
        assert_eq!(managed.copy.rows(IDS), rows(&["1", "2"]), "{hide}");
        managed.pipeline.set("on_doubt=stop").catch_up();
    }
}

#[test]
fn another_publication_than_the_slot_was_made_for_is_a_gap() {
    let managed = Managed::loaded();
    managed.execute_each(&[
        "DROP PUBLICATION shop_changes",
        "INSERT INTO entry VALUES (2)",
        "CREATE PUBLICATION shop_changes FOR TABLE entry, customer, orders",
        "CREATE PUBLICATION \"it's \"\"new\"\"\" FOR TABLE entry, customer, orders",
    ]);
    both_refuse(&managed.pipeline, &["gap", "made again"]);
    let other = managed.plain.set("postgres.publication=it's \"new\"");
    both_refuse(&other, &["gap", "another publication"]);
    other.with(&["--reload"]).catch_up();
    managed.source.execute("INSERT INTO entry VALUES (3)");
    other.verb("status").run().succeeds();
    other.catch_up();
    assert_eq!(managed.copy.rows(IDS), rows(&["1", "2", "3"]));
}

#[test]
fn a_reload_gets_past_a_time_when_it_had_another_name() {
    let managed = Managed::loaded();
    let rename = |from, to| format!("ALTER PUBLICATION {from} RENAME TO {to}");
    managed.execute_each(&[&rename("shop_changes", "aside"), "INSERT INTO entry VALUES (2)"]);
    both_refuse(&managed.plain.set("postgres.publication=aside"), &["gap", "another publication"]);
    managed.execute_each(&[&rename("aside", "shop_changes")]);
    managed.pipeline.with(&["--reload"]).catch_up();
    managed.execute_each(&["INSERT INTO entry VALUES (3)"]);
    managed.pipeline.catch_up();
    assert_eq!(managed.copy.rows(IDS), rows(&["1", "2", "3"]));
}

#[test]
fn a_grant_on_a_partitioned_table_is_enough_for_its_partitions() {
    let server = PostgresServer::start_newest(&[]);
    let managed = Managed::new(server.database());
    managed.execute_each(&[
        "CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id); GRANT SELECT ON parted TO PUBLIC;
         CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10); INSERT INTO low VALUES (1);
         CREATE TABLE high (LIKE parted INCLUDING ALL); INSERT INTO high VALUES (11)",
        "ALTER PUBLICATION shop_changes ADD TABLE parted",
    ]);
    for (change, expected) in [
        ("", &["1"][..]),
        ("ALTER TABLE parted ATTACH PARTITION high FOR VALUES FROM (10) TO (20)", &["1", "11"]),
        ("TRUNCATE low", &["11"]),
    ] {
        managed.source.execute(change);
        managed.pipeline.catch_up();
        assert_eq!(managed.copy.rows("SELECT id FROM parted ORDER BY id"), rows(expected));
    }
}

#[test]
fn the_slot_of_another_pipeline_is_left_alone() {
    let (managed, other_copy) = (Managed::loaded(), SqliteFile::new());
    let other = Afterimage::command(&["replicate", &managed.source.url(), &other_copy.url()])
        .named(managed.pipeline.name())
        .set("postgres.publication=shop_changes");
    both_refuse(&other, &["this pipeline did not make it"]);
    other.removal().run().succeeds().says("it stays");
    managed.pipeline.catch_up();
}
