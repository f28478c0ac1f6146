//! Changes to tables themselves, each while streaming and while stopped and behind.

use crate::fixtures::{Pair, Store};
use crate::support::rows;

const PART: &str = "CREATE TABLE $t (id int PRIMARY KEY, name varchar(5) NOT NULL, price int);
                    INSERT INTO $t VALUES (1, 'bolt', 5), (2, 'gear', 70);";

/// Each history has a table of its own, made as [`PART`], for which `$t` stands.
fn assert_followed(histories: &[&[&str]]) {
    let for_each = |sql: &dyn Fn(&[&str]) -> String| -> String {
        let named = |(at, steps): (_, &&[&str])| sql(steps).replace("$t", &format!("part{at}"));
        histories.iter().enumerate().map(named).collect()
    };
    let step = |at: usize| {
        for_each(&|steps| steps.get(at).map(|sql| format!("{sql};")).unwrap_or_default())
    };
    let steps: Vec<_> = (0..).map(step).take_while(|sql| !sql.is_empty()).collect();
    let setup = for_each(&|_| PART.to_owned());
    for target in [Store::sqlite, Store::postgres, Store::mysql] {
        let behind = Pair::between(Store::mysql(), target(), &setup).loaded();
        steps.iter().for_each(|sql| behind.source.execute(sql));
        behind.assert_catches_up();

        let streaming = Pair::between(Store::mysql(), target(), &setup);
        let mut running = streaming.follow();
        for sql in &steps {
            streaming.source.execute(sql);
            streaming.await_delivery(&mut running);
        }
        running.stop();
    }
}

#[test]
fn added_columns_bring_their_defaults_to_the_older_rows() {
    assert_followed(&[
        &[
            "UPDATE $t SET price = 6 WHERE id = 1;
             ALTER TABLE $t ADD plain date, ADD state varchar(9) DEFAULT 'it''s é' FIRST,
                ADD (zero int NOT NULL, blank char(2) NOT NULL), ADD rate decimal(5,2) DEFAULT -1.5,
                ADD size enum('s','m') NOT NULL, ADD due datetime DEFAULT '2024-02-29 01:02:03'",
            "UPDATE $t SET zero = 1 WHERE id = 2",
        ],
        &[
            "ALTER TABLE $t ADD n int DEFAULT 7; ALTER TABLE $t ALTER n SET DEFAULT 8",
            "INSERT INTO $t (id, name) VALUES (3, 'nut')",
        ],
    ]);
}

#[test]
fn dropped_widened_and_reordered_columns_are_followed() {
    assert_followed(&[
        &["UPDATE $t SET name = 'nut'; ALTER TABLE $t DROP name", "INSERT INTO $t VALUES (3, 1)"],
        &["ALTER TABLE $t DROP price", "ALTER TABLE $t ADD price text; UPDATE $t SET price = 'a'"],
        &[
            "ALTER TABLE $t MODIFY name varchar(300), CHANGE id id bigint, MODIFY price decimal(30)",
            "INSERT INTO $t VALUES (9000000000, REPEAT('x', 300), REPEAT('9', 30)), (3, NULL, 1)",
        ],
        &[
            "INSERT INTO $t VALUES (3, 'nut', 4); ALTER TABLE $t MODIFY price int FIRST",
            "INSERT INTO $t VALUES (8, 9, 'pin'); ALTER TABLE $t MODIFY price int AFTER name",
            "INSERT INTO $t VALUES (5, 'cog', 6)",
        ],
        &["ALTER TABLE $t MODIFY id decimal(20)", "INSERT INTO $t VALUES (3, 'nut', 4)"],
        &["CREATE INDEX named ON $t (name); OPTIMIZE TABLE $t", "DELETE FROM $t WHERE id = 1"],
    ]);
}

#[test]
fn tables_that_come_and_go_are_followed() {
    assert_followed(&[
        &["CREATE TABLE $t_new LIKE $t; INSERT INTO $t_new SELECT * FROM $t", "DELETE FROM $t_new"],
        &["CREATE TABLE $t_copy AS SELECT * FROM $t", "ALTER TABLE $t_copy DROP name"],
        &["DELETE FROM $t WHERE id = 1", "DROP TABLE $t"],
        &[
            "DROP TABLE $t; CREATE TABLE $t (word varchar(5) PRIMARY KEY)",
            "INSERT INTO $t VALUES ('a')",
        ],
        &["TRUNCATE $t; INSERT INTO $t VALUES (3, 'nut', 1)"],
        &["RENAME TABLE $t TO $t_renamed", "UPDATE $t_renamed SET price = 0"],
    ]);
}

#[test]
fn with_no_healing_a_change_that_cannot_be_followed_stops_the_run() {
    for (change, why) in [
        ("ALTER TABLE part MODIFY name varchar(4) NOT NULL", "type of its column name"),
        ("ALTER TABLE part DROP price, ADD price int", "replaced"),
        ("ALTER TABLE part DROP PRIMARY KEY, ADD PRIMARY KEY (id, name)", "key has changed"),
        ("ALTER TABLE part ADD twice int AS (id * 2) STORED", "new column twice"),
        ("ALTER TABLE part ADD b char(2) BYTE", "not understood"),
        ("CREATE TABLE b LIKE part; RENAME TABLE part TO a, b TO part", "take its place"),
    ] {
        for is_streaming in [true, false] {
            let mut pair = Pair::new(&PART.replace("$t", "part"));
            pair.pipeline = pair.pipeline.with(&["--tables", "part"]).set("on_doubt=stop");
            let running = Some(pair.follow()).filter(|_| is_streaming);
            pair.source.execute(&format!(
                "DELETE FROM part WHERE id = 1; {change}; DROP TABLE IF EXISTS a;
                 INSERT INTO part (id, name) VALUES (3, 'nut')"
            ));
            let running = running.unwrap_or_else(|| pair.pipeline.start());
            running.wait().fails_with(&[why, &format!("--reload {}.part", pair.mysql().name())]);
            assert_eq!(pair.target.rows("SELECT id FROM part WHERE id > 1"), rows(&["2"]));
            pair.target.execute("DROP TABLE part");
            pair.assert_reload_repairs();
        }
    }
}

#[test]
fn an_alteration_that_may_change_values_unlogged_is_healed() {
    for (columns, change, why) in [
        ("v int", "ALTER TABLE t ADD n int DEFAULT 1, ALTER n SET DEFAULT 2", "new column n"),
        (
            "v varchar(1), h char(32) AS (md5(v)) STORED",
            "ALTER TABLE t CONVERT TO CHARSET utf8mb4",
            "generated",
        ),
        (
            "v decimal(3,1), s char(9) AS (concat(v)) STORED",
            "ALTER TABLE t MODIFY v decimal(5,2)",
            "generated",
        ),
        (
            "v enum('é')",
            "SET sql_mode = ''; ALTER TABLE t CONVERT TO CHARSET utf8mb4",
            "character set",
        ),
    ] {
        let pair = Pair::new(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, {columns}) CHARSET latin1;
             INSERT INTO t (id, v) VALUES (1, 1)"
        ))
        .loaded();
        if change.contains("ALTER n") && !pair.mysql().is_mariadb() {
            // MySQL refuses that statement itself.
            assert!(pair.source.try_rows(change).is_err());
            continue;
        }
        pair.source.execute(&format!("ALTER TABLE t MODIFY id bigint; {change}"));
        pair.pipeline.set("on_doubt=stop").refuses(&[why, "--reload"]);
        // MySQL garbles that label, which no reload can mend.
        if !columns.contains("enum") || pair.mysql().is_mariadb() {
            pair.assert_catches_up().says("reloading");
        }
    }
}

#[test]
fn a_reload_gives_a_table_its_new_shape() {
    let pair = Pair::new(&PART.replace("$t", "part")).loaded();
    pair.source.execute("ALTER TABLE part RENAME COLUMN price TO cost");
    pair.assert_reload_repairs();
}

#[test]
fn a_column_that_comes_back_never_keeps_its_old_type_in_mysql() {
    let steps = [
        "ALTER TABLE part DROP price; INSERT INTO part VALUES (3, 'nut');",
        "ALTER TABLE part ADD price text; INSERT INTO part VALUES (4, 'pin', '007');",
    ];
    let pair = || Pair::between(Store::postgres(), Store::mysql(), &PART.replace("$t", "part"));
    let (apart, together) = (pair().loaded(), pair().loaded());
    steps.iter().for_each(|sql| apart.source.execute(sql));
    apart.assert_catches_up();

    together.source.execute(&steps.concat());
    together.assert_catches_up().says("part because one transaction dropped the column price");
}

#[test]
fn postgres_changes_reach_mysql() {
    let steps = [
        "UPDATE part SET price = 6; ALTER TABLE part ADD state text DEFAULT 'new';
         INSERT INTO part VALUES (3, 'nut', 1, 'same transaction')",
        "ALTER TABLE part DROP price, ALTER name TYPE text, ALTER name DROP NOT NULL;
         INSERT INTO part VALUES (4, 'sprocket'), (5, NULL)",
    ];
    let pair = || Pair::between(Store::postgres(), Store::mysql(), &PART.replace("$t", "part"));
    let (behind, streaming) = (pair().loaded(), pair());
    let mut running = streaming.follow();
    for sql in steps {
        behind.source.execute(sql);
        streaming.source.execute(sql);
        streaming.await_delivery(&mut running);
    }
    behind.assert_catches_up();
}
