//! Partitions that come, go and are emptied, at the cost of those partitions.

use afterimage_testbed::wait_until;

use crate::migration::{KINDS, Migration, in_parallel};
use crate::support::Store;

const SALE: &str = "
    CREATE TABLE sale (id int, day date, n int, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE jan PARTITION OF sale FOR VALUES FROM (MINVALUE) TO ('2024-02-01');
    CREATE TABLE feb PARTITION OF sale FOR VALUES FROM ('2024-02-01') TO ('2024-03-01');
    CREATE TABLE mar PARTITION OF sale FOR VALUES FROM ('2024-03-01') TO ('2024-04-01');
    INSERT INTO sale VALUES (1, '2024-01-31', 1), (2, '2024-02-01', 1), (3, '2024-02-29', 1),
                            (4, '2024-03-01', 1), (5, '2024-03-15 BC', 1);";
const APRIL: &str = "FOR VALUES FROM ('2024-04-01') TO ('2024-05-01')";
const IN_APRIL: &str = "VALUES (6, '2024-04-01', 1)";

fn assert_no_whole_reload(migration: Migration, steps: &[&str]) {
    for followed in migration.follows(steps) {
        assert!(!followed.said.contains("sale because"), "after {steps:?}: {}", followed.said);
    }
}

#[test]
fn a_partition_of_postgres_costs_only_its_own_rows() {
    let create = format!("CREATE TABLE apr PARTITION OF sale {APRIL}; INSERT INTO sale {IN_APRIL}");
    let attach = format!(
        "CREATE TABLE apr (LIKE sale INCLUDING ALL); INSERT INTO apr {IN_APRIL};
         ALTER TABLE sale ATTACH PARTITION apr {APRIL}"
    );
    let migrations: [&[&str]; 10] = [
        &["DROP TABLE feb"],
        &["ALTER TABLE sale DETACH PARTITION jan"],
        &["TRUNCATE feb; INSERT INTO sale VALUES (7, '2024-02-02', 1)"],
        &[&attach, "UPDATE sale SET n = 2"],
        &[&create, "DROP TABLE apr"],
        &[&create, "TRUNCATE apr"],
        &[&create, "ALTER TABLE sale DETACH PARTITION apr"],
        &["DELETE FROM feb", "DROP TABLE feb"],
        &[
            "DROP TABLE feb; CREATE TABLE other PARTITION OF sale DEFAULT; INSERT INTO sale VALUES (7, '2024-02-02')",
        ],
        &["ALTER TABLE sale DETACH PARTITION mar; UPDATE mar SET n = 9;
           ALTER TABLE sale ATTACH PARTITION mar FOR VALUES FROM ('2024-03-01') TO ('2024-04-01')"],
    ];
    let targets = [Store::postgres, Store::sqlite].into_iter().cycle();
    in_parallel(migrations.into_iter().zip(targets), |(steps, target)| {
        assert_no_whole_reload(Migration::from(Store::postgres, SALE).into(target), steps);
    });
}

#[test]
fn changes_follow_a_partition_that_was_written_before_it_came_or_went() {
    let pair = Migration::from(Store::postgres, SALE).with(&["--tables", "sale"]).loaded();
    let mut running = pair.pipeline.start();
    running.until_following();
    let steps = [
        &format!(
            "CREATE TABLE apr (LIKE sale INCLUDING ALL); INSERT INTO apr {IN_APRIL}; UPDATE feb SET n = 2"
        ),
        &format!(
            "ALTER TABLE sale ATTACH PARTITION apr {APRIL}; ALTER TABLE sale DETACH PARTITION feb"
        ),
        "INSERT INTO feb VALUES (8, '2024-01-02', 1); UPDATE apr SET n = 3",
        "ALTER TABLE feb ADD x int; ALTER TABLE sale ADD x text; UPDATE feb SET x = 1; UPDATE apr SET x = 'a'",
    ];
    let sales = |store: &Store| store.contents().ok()?.remove("sale");
    for step in steps {
        pair.source.execute(step);
        running.until("the copy is equal", || sales(&pair.target) == sales(&pair.source));
    }
}

#[test]
fn a_table_that_was_a_partition_for_a_time_comes_back() {
    let setup =
        format!("{SALE} CREATE TABLE apr (LIKE sale INCLUDING ALL); INSERT INTO apr {IN_APRIL}");
    let pair = Migration::from(Store::postgres, &setup).loaded();
    pair.source.execute(&format!("ALTER TABLE sale ATTACH PARTITION apr {APRIL}"));
    pair.pipeline.catch_up().says("apr is no longer carried");
    pair.source.execute("UPDATE sale SET n = 2; ALTER TABLE sale DETACH PARTITION apr");
    pair.assert_catches_up();
}

#[test]
fn lists_hashes_and_nested_partitions_of_postgres_end_right() {
    let setup = "
        CREATE TABLE sale (land text, id int, PRIMARY KEY (land, id)) PARTITION BY LIST (land);
        CREATE TABLE north PARTITION OF sale FOR VALUES IN ('no', 'it''s');
        CREATE TABLE south PARTITION OF sale FOR VALUES IN ('NO', 'es') PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF south FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF south FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO sale SELECT land, generate_series(1, 5) FROM unnest('{no,it''s,NO,es}'::text[]) land";
    let migrations: [&[&str]; 4] =
        [&["DROP TABLE north"], &["DROP TABLE odd"], &["TRUNCATE even"], &["DROP TABLE south"]];
    in_parallel(migrations.into_iter().zip(KINDS.into_iter().cycle()), |(steps, target)| {
        assert_no_whole_reload(Migration::from(Store::postgres, setup).into(target), steps);
    });
}

#[test]
fn a_truncate_of_the_whole_table_is_no_gap() {
    let refill = "INSERT INTO sale VALUES (7, '2024-02-02', 1)";
    let (in_savepoint, then_partition) = (
        format!("BEGIN; SAVEPOINT s; TRUNCATE sale; RELEASE s; {refill}; COMMIT"),
        format!("TRUNCATE sale; {refill}; TRUNCATE feb"),
    );
    let migration = Migration::from(Store::postgres, SALE);
    in_parallel([in_savepoint, then_partition], |step| drop(migration.follows(&[&step])));
    migration.follows_exactly(&["TRUNCATE sale", refill]);
}

#[test]
fn a_parent_with_no_key_follows_its_partitions() {
    let setup = SALE.replace(", PRIMARY KEY (id, day)", "");
    let options = ["--set", "postgres.replica_identity=full"];
    let migration = Migration::from(Store::postgres, &setup).with(&options);
    let create = format!("CREATE TABLE apr PARTITION OF sale (PRIMARY KEY (id)) {APRIL}");
    let insert = format!("INSERT INTO sale {IN_APRIL}, (7, '2024-04-02', 1)");
    in_parallel([true, false], |is_added| match is_added {
        true => drop(migration.follows(&[&create, &insert, "DELETE FROM sale WHERE id = 6"])),
        false => assert_no_whole_reload(migration, &["DROP TABLE feb; TRUNCATE mar"]),
    });
}

#[test]
fn dropping_one_partition_of_a_hundred_reads_none_of_the_others() {
    let partition = |n| {
        format!("CREATE TABLE p{n} PARTITION OF sale FOR VALUES FROM ({n}00) TO ({}00);", n + 1)
    };
    let setup = format!(
        "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id); {}
         INSERT INTO sale SELECT generate_series(0, 9999)",
        String::from_iter((0..100).map(partition))
    );
    for change in ["DROP TABLE p7", "TRUNCATE p7; INSERT INTO p7 VALUES (700)"] {
        let pair = Migration::from(Store::postgres, &setup).loaded();
        // A session's counts are certain to be shown only once it has ended.
        let scans = || {
            let others = "SELECT FROM pg_stat_activity WHERE datname = current_database()
                          AND application_name LIKE 'afterimage%'";
            wait_until("the pipeline's sessions have ended", || {
                pair.source.rows(others).is_empty()
            });
            // PostgreSQL 14 shows them through a collector, which may answer from an older file.
            pair.source.execute("SELECT pg_sleep(1)");
            pair.source.rows(
                "SELECT relname, seq_tup_read, idx_scan FROM pg_stat_user_tables
                 WHERE relname ~ '^p' AND relname <> 'p7' ORDER BY 1",
            )
        };
        let before = scans();
        pair.source.execute(change);
        pair.pipeline.catch_up();
        assert_eq!((before.len(), scans()), (99, before), "after {change}");
        pair.target.assert_equals(&pair.source);
    }
}

#[test]
fn a_partition_of_mysql_costs_only_its_own_rows() {
    let ranges = [
        ("date", "RANGE COLUMNS (day)", ["'2024-02-01'", "'2024-03-01'", "'2024-04-01'"]),
        (
            "datetime",
            "RANGE (TO_DAYS(day))",
            ["TO_DAYS('2024-02-01')", "739311", "TO_DAYS('2024-04-01')"],
        ),
        (
            "timestamp",
            "RANGE (UNIX_TIMESTAMP(day))",
            ["1706745600", "1709251200", "UNIX_TIMESTAMP('2024-04-01')"],
        ),
    ];
    in_parallel(ranges, |(ty, scheme, [february, march, april])| {
        let setup = format!(
            "CREATE TABLE sale (id int, day {ty} NOT NULL, n int, PRIMARY KEY (id, day)) PARTITION BY {scheme}
               (PARTITION jan VALUES LESS THAN ({february}), PARTITION feb VALUES LESS THAN ({march}),
                PARTITION later VALUES LESS THAN (MAXVALUE));
             INSERT INTO sale VALUES (1, '2024-01-31', 1), (2, '2024-02-01', 1), (3, '2024-02-29', 1),
                                     (4, '2024-03-01', 1), (5, '2024-04-01', 1)"
        );
        let split = format!(
            "ALTER TABLE sale REORGANIZE PARTITION later INTO
               (PARTITION mar VALUES LESS THAN ({april}), PARTITION later VALUES LESS THAN (MAXVALUE))"
        );
        assert_no_whole_reload(
            Migration::from(Store::mysql, &setup).into(Store::mysql),
            &[
                "ALTER TABLE sale TRUNCATE PARTITION feb; INSERT INTO sale VALUES (6, '2024-02-02', 1)",
                &split,
                "ALTER TABLE sale DROP PARTITION jan, mar; INSERT INTO sale VALUES (7, '2024-01-01', 1)",
                "CREATE TABLE spare LIKE sale; ALTER TABLE spare REMOVE PARTITIONING;
                 INSERT INTO spare VALUES (8, '2025-01-01', 1);
                 ALTER TABLE sale EXCHANGE PARTITION later WITH TABLE spare",
            ],
        );
    });
}

#[test]
fn a_date_with_a_zero_day_goes_with_the_partition_that_mysql_put_it_in() {
    let setup = "
        SET sql_mode = '';
        CREATE TABLE sale (id int, day date NOT NULL, PRIMARY KEY (id, day)) PARTITION BY RANGE (TO_DAYS(day))
            (PARTITION jan VALUES LESS THAN (TO_DAYS('2024-02-01')),
             PARTITION feb VALUES LESS THAN (TO_DAYS('2024-03-01')), PARTITION later VALUES LESS THAN (MAXVALUE));
        CREATE TABLE refund LIKE sale;
        CREATE TABLE undated (day date PRIMARY KEY) PARTITION BY RANGE (YEAR(day))
            (PARTITION never VALUES LESS THAN (0), PARTITION past VALUES LESS THAN (2025));
        INSERT INTO undated VALUES ('0000-00-00');
        INSERT INTO sale VALUES (1, '2024-02-00'), (2, '2024-02-02'), (3, '2024-03-00'), (4, '2024-03-03')";
    Migration::from(Store::mysql, setup).into(Store::sqlite).follows(&[
        "SET sql_mode = ''; INSERT INTO refund SELECT * FROM sale",
        "ALTER TABLE sale DROP PARTITION feb; ALTER TABLE refund DROP PARTITION jan",
        "ALTER TABLE undated TRUNCATE PARTITION past",
    ]);
}

#[test]
fn lists_and_hashes_of_mysql_end_right() {
    let setup = "
        CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY LIST (id)
            (PARTITION a VALUES IN (1, 2), PARTITION b VALUES IN (3, -4), PARTITION c VALUES IN (5));
        INSERT INTO sale VALUES (1), (2), (3), (-4), (5);
        CREATE TABLE spread (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 3;
        INSERT INTO spread SELECT id FROM sale";
    in_parallel(KINDS, |target| {
        assert_no_whole_reload(
            Migration::from(Store::mysql, setup).into(target),
            &[
                "ALTER TABLE sale REORGANIZE PARTITION a INTO (PARTITION a VALUES IN (1))",
                "ALTER TABLE sale DROP PARTITION b; ALTER TABLE spread TRUNCATE PARTITION p1",
            ],
        );
    });
}
