//! Migrations on the way to a file of messages, judged by the database that they are replayed into.

use std::fs;

use tempfile::TempDir;

use crate::migration::{KINDS, Kind, T, in_parallel};
use crate::support::{Afterimage, Store, rows};

struct Relay {
    source: Store,
    copy: Store,
    writer: Afterimage,
    reader: Afterimage,
    folder: TempDir,
}

impl Relay {
    fn new(source: Kind, setup: &str, format: &str, has_store: bool) -> Self {
        let (source, copy, folder) = (source(), Store::sqlite(), TempDir::new().unwrap());
        source.execute(setup);
        let [feed, store] =
            ["feed", "rows"].map(|name| folder.path().join(name).display().to_string());
        let mut writer = Afterimage::replicate(source.url(), &feed).with(&["--format", format]);
        writer = writer.set("postgres.replica_identity=full");
        if has_store {
            writer = writer.set(&format!("rows.store={store}"));
        }
        let reader =
            Afterimage::replicate(&feed, copy.url()).with(&["--key", "t=id", "--key", "u=id"]);
        writer.catch_up();
        Self { source, copy, writer, reader, folder }
    }

    fn messages(&self) -> String {
        fs::read_to_string(self.folder.path().join("feed")).unwrap()
    }

    #[track_caller]
    fn assert_relays(&self, columns: &str, table: &str) -> String {
        let said = self.writer.catch_up().stderr;
        self.reader.catch_up();
        let select = format!("SELECT {columns} FROM {table} ORDER BY id");
        assert_eq!(self.copy.rows(&select), self.source.rows(&select), "{said}");
        said
    }
}

#[test]
fn older_rows_get_a_default_and_a_new_name_in_every_format() {
    let formats = ["debezium", "unisys", "connx", "sqdata-json"];
    let cases = formats.into_iter().flat_map(|format| KINDS.map(|source| (format, source)));
    in_parallel(cases.zip([false, true].into_iter().cycle()), |((format, source), has_store)| {
        let relay = Relay::new(source, T, format, has_store);
        relay
            .source
            .execute("ALTER TABLE t ADD COLUMN n int DEFAULT 7; DELETE FROM t WHERE id = 1");
        relay.assert_relays("id, a, n", "t");

        let mut running = relay.writer.start();
        running.until_following();
        relay.source.execute("ALTER TABLE t RENAME COLUMN a TO b; INSERT INTO t VALUES (4, 4, 4)");
        running.until_it_says("its column a is now b");
        running.stop();
        relay.assert_relays("id, b, n", "t");

        relay.source.execute("ALTER TABLE t RENAME TO u");
        relay.assert_relays("id, b, n", "u");
    });
}

#[test]
fn a_setting_declines_to_send_the_older_rows() {
    let relay = Relay::new(Store::sqlite, T, "debezium", false);
    let before = relay.messages();
    relay
        .source
        .execute("ALTER TABLE t ADD COLUMN n int DEFAULT 7; ALTER TABLE t RENAME COLUMN a TO b");
    relay.writer.set("on_new_column=warn").catch_up().says("n with a default").says("a is now b");
    assert_eq!(relay.messages(), before);
}

#[test]
fn new_values_are_sent_with_no_clear() {
    let migrations = [
        "ALTER TABLE t ALTER a TYPE text USING a * 100",
        "ALTER TABLE t MODIFY a varchar(9), ADD n int DEFAULT (id * 2)",
        "CREATE TABLE new (id int PRIMARY KEY, a int); INSERT INTO new SELECT id, a * 100 FROM t;
         DROP TABLE t; ALTER TABLE new RENAME TO t",
    ];
    in_parallel(KINDS.into_iter().zip(migrations), |(source, migration)| {
        let relay = Relay::new(source, T, "debezium", false);
        relay.source.execute(&format!("DELETE FROM t WHERE id = 1; {migration}"));
        relay.assert_relays("id, a", "t");
        assert!(!relay.messages().contains(r#""op":"t""#));
    });
}

#[test]
fn rows_that_have_gone_need_a_row_store_or_a_person() {
    let partitioned = [
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE p PARTITION OF t FOR VALUES FROM (0) TO (2);
         CREATE TABLE q PARTITION OF t FOR VALUES FROM (2) TO (9); INSERT INTO t VALUES (1), (2)",
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id)
         (PARTITION p VALUES LESS THAN (2), PARTITION q VALUES LESS THAN (9)); INSERT INTO t VALUES (1), (2)",
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)",
    ];
    let losses = [
        "DROP TABLE p",
        "ALTER TABLE t DROP PARTITION p",
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2)",
    ];
    in_parallel(KINDS.into_iter().zip(partitioned).zip(losses), |((source, setup), loss)| {
        let [plain, stored] =
            [false, true].map(|has_store| Relay::new(source, setup, "debezium", has_store));
        [&plain, &stored].into_iter().for_each(|relay| relay.source.execute(loss));
        stored.assert_relays("id", "t");
        assert!(!stored.messages().contains(r#""op":"t""#));

        plain.writer.refuses(&["rows.store", "--reload"]);
        plain.writer.refuses(&["rows.store"]);
        plain.writer.with(&["--reload", "t"]).catch_up();
        plain.assert_relays("id", "t");
        assert_eq!(plain.copy.rows("SELECT id FROM t"), rows(&["2"]));
    });
}
