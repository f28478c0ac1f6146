//! How a reload that nobody asked for is reported, and declined.

use afterimage_testbed::free_port;

use crate::migration::{KINDS, Migration, T, in_parallel};
use crate::support::{get, rows};

/// For each kind of source, something that gives `t` other rows and logs none.
const UNLOGGED: [&str; 3] = [
    "ALTER TABLE t ALTER id TYPE int USING id + 10",
    "CREATE TABLE _t_new LIKE t; INSERT INTO _t_new VALUES (11, 1); RENAME TABLE t TO _t_old, _t_new TO t;
     DROP TABLE _t_old",
    "BEGIN; DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t VALUES (11, 1); COMMIT",
];

#[test]
fn only_the_doubted_table_is_reloaded_and_that_is_logged_and_counted() {
    let setup =
        format!("{T} CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)");
    in_parallel(KINDS.into_iter().zip(UNLOGGED), |(source, change)| {
        let (pair, port) = (Migration::from(source, &setup).loaded(), free_port());
        let mut running = pair.pipeline.with(&["--listen", &format!("127.0.0.1:{port}")]).start();
        running.until_following();
        pair.source.execute(&format!("{change}; INSERT INTO other VALUES (2)"));
        let counts = || {
            let metrics = get(port, "/metrics");
            let samples =
                metrics.lines().filter(|it| it.starts_with("afterimage_healing_reloads_total"));
            Vec::from_iter(samples.map(|sample| sample.split_once("table=").unwrap().1.to_owned()))
        };
        running.until("the copy is equal", || pair.target.contents() == pair.source.contents());
        running.until("it is counted", || counts() == [r#""other"} 0"#, r#""t"} 1"#]);
        running.stop().says("t because ");
    });
}

#[test]
fn on_doubt_stop_leaves_the_decision_to_a_person() {
    in_parallel(KINDS.into_iter().zip(UNLOGGED), |(source, change)| {
        let migration = Migration::from(source, T).with(&["--set", "on_doubt=stop"]);
        for pair in migration.stops(&[change], &["--reload"]) {
            pair.pipeline.refuses(&["--reload"]);
            assert_eq!(pair.target.rows("SELECT id FROM t ORDER BY id"), rows(&["1", "2", "3"]));
            pair.pipeline.with(&["--reload", "t"]).catch_up();
            pair.assert_catches_up();
        }
    });
}

#[test]
fn one_error_names_every_table_that_must_be_reloaded() {
    let other = T.replace(" t ", " u ");
    let (setup, replace) =
        (format!("{T} {other}"), format!("DROP TABLE t; DROP TABLE u; {T} {other}"));
    let pair = Migration::from(KINDS[2], &setup).with(&["--set", "on_doubt=stop"]).loaded();
    pair.source.execute(&replace);
    pair.pipeline.refuses(&["--reload t,u"]);
    pair.pipeline.with(&["--reload", "t"]).refuses(&["--reload t,u"]);
    pair.pipeline.with(&["--reload", "t,u"]).catch_up();
    pair.assert_catches_up();
}
