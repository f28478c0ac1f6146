//! What the log does not report: rewrites, and whole partitions.

use crate::fixtures::{Pair, assert_followed, assert_stops, in_parallel};

const TABLES: &str = "
    CREATE TABLE part (id int PRIMARY KEY, price int); INSERT INTO part VALUES (1, 5), (2, 70);
    CREATE TABLE tally AS SELECT 1 AS n; ALTER TABLE tally REPLICA IDENTITY FULL;
    CREATE TABLE sale (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF sale FOR VALUES FROM (10) TO (20);
    CREATE TABLE unused PARTITION OF sale FOR VALUES FROM (20) TO (30);
    INSERT INTO sale VALUES (1, 1), (11, 1);";
const ATTACH: &str = "ALTER TABLE sale ATTACH PARTITION extra FOR VALUES FROM (30) TO (40)";
const EXTRA: &str = "CREATE TABLE extra (LIKE sale INCLUDING ALL)";

#[test]
fn rows_that_were_rewritten_are_reloaded() {
    let changes: [&[&str]; 5] = [
        &["ALTER TABLE part ALTER price TYPE int USING price * 100"],
        &[
            "ALTER TABLE part ALTER price TYPE bigint USING price * 100",
            "DELETE FROM part WHERE id = 1",
        ],
        &[
            "ALTER TABLE part ADD token uuid DEFAULT gen_random_uuid()",
            "INSERT INTO part VALUES (3)",
        ],
        &["ALTER TABLE part ADD n int DEFAULT 7; CLUSTER part USING part_pkey"],
        &["ALTER TABLE sale ALTER n TYPE int USING n + id"],
    ];
    in_parallel(changes, |steps| {
        assert!(assert_followed(TABLES, steps).contains("reloading"));
    });
}

#[test]
fn with_no_healing_an_unlogged_change_is_a_gap() {
    let attach = format!("{EXTRA}; INSERT INTO extra VALUES (31); {ATTACH}");
    let changes = [
        ("TRUNCATE early; INSERT INTO sale VALUES (2)", "public.sale", "truncated"),
        (&attach, "public.sale", "attached with rows"),
        ("ALTER TABLE part ALTER id TYPE int USING id + 5", "public.part", "new keys"),
        (
            "ALTER TABLE tally ADD r float8 DEFAULT random()",
            "public.tally",
            "what its rows hold in r",
        ),
    ];
    in_parallel(changes, |(change, table, why)| assert_stops(TABLES, &[change], table, why));
}

#[test]
fn maintenance_that_changes_no_value_sends_nothing() {
    let attach = format!("{EXTRA}; {ATTACH}; INSERT INTO sale VALUES (31)");
    let changes: [&[&str]; 4] = [
        &["ALTER TABLE part ALTER price SET DEFAULT 1", "VACUUM FULL part, tally, sale"],
        &["TRUNCATE part, tally, sale", "INSERT INTO sale VALUES (2), (21)"],
        &["DROP TABLE unused", &attach],
        &["CREATE TABLE extra PARTITION OF sale DEFAULT; UPDATE sale SET id = 99 WHERE id = 1"],
    ];
    in_parallel(changes, |steps| {
        let said = assert_followed(TABLES, steps);
        // The log does not say that the attached partition was empty.
        let said =
            said.replace("reloading public.sale in part, because a partition was attached", "");
        assert!(!said.contains("reloading"), "{said}");
    });
}

#[test]
fn a_gap_stays_until_it_is_accepted() {
    let pair = Pair::new(TABLES);
    let pipeline = pair.pipeline.with(&["--tables", "sale"]).set("on_doubt=stop");
    pipeline.catch_up();
    pair.source.execute(&format!("{EXTRA}; INSERT INTO extra VALUES (31)"));
    pair.source.execute(ATTACH);
    pipeline.refuses(&["attached with rows", "--accept-gap"]);
    pair.source.execute("INSERT INTO sale VALUES (2)");
    pipeline.refuses(&["attached with rows"]);
    pipeline.with(&["--accept-gap"]).catch_up();
    pipeline.catch_up();
    assert_eq!(pair.target.value("SELECT array_agg(id ORDER BY id) FROM sale"), "{1,2,11}");
}
