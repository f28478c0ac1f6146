//! A PostgreSQL target writes the ranges of a first load on several connections.

use crate::origin::Origin;
use crate::support::{Afterimage, Store};

on_every_database!(ranges_are_written_at_once_and_committed_in_order);

const ROWS: u32 = 30_000;

/// About 30 MB, and a copy that notes which session wrote each row.
fn prepared(origin: &Origin, extra: &str) -> (Afterimage, Store) {
    origin.execute("CREATE TABLE note (id int PRIMARY KEY, body text)");
    let copy = Store::postgres();
    let pipeline = origin.pipeline_to(&copy.url());
    pipeline.with(&["--load", "only"]).run().succeeds();
    pipeline.removal().run().succeeds();
    copy.rows(&format!("ALTER TABLE note ADD writer int DEFAULT pg_backend_pid(); {extra}"));
    origin.count_to(ROWS);
    origin.execute(&format!(
        "INSERT INTO note SELECT n, '{}' FROM number; DROP TABLE number",
        "words".repeat(200)
    ));
    (pipeline, copy)
}

/// How many rows the copy has, its last key, and how many sessions wrote them.
fn tally(copy: &Store) -> [u32; 3] {
    let row = &copy.rows("SELECT count(*), max(id), count(DISTINCT writer) FROM note")[0];
    [0, 1, 2].map(|at| row[at].as_ref().unwrap().parse().unwrap())
}

fn ranges_are_written_at_once_and_committed_in_order(origin: &Origin) {
    let (pipeline, copy) =
        prepared(origin, "ALTER TABLE note ADD CONSTRAINT odd CHECK (id <> 22000)");
    pipeline.with(&["--once"]).run().fails_with(&["odd", "22000"]);
    let [count, last, writers] = tally(&copy);
    assert!(count == last && (15_000..22_000).contains(&last), "{count} rows, up to {last}");
    assert!(writers >= 3, "{writers}");

    copy.rows("ALTER TABLE note DROP CONSTRAINT odd, DROP writer");
    pipeline.catch_up();
    copy.assert_equals(&origin.database);
}

/// Two connections would each wait for the other: one for the total's row, and one for its turn.
#[test]
fn a_table_with_a_trigger_has_one_writer() {
    let origin = Origin::sqlite();
    let (pipeline, copy) = prepared(
        &origin,
        "CREATE TABLE public.total AS SELECT 0 AS thousands;
         CREATE FUNCTION count_up() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN UPDATE public.total SET thousands = thousands + 1; RETURN NULL; END';
         CREATE TRIGGER count_up AFTER INSERT ON note
             FOR EACH ROW WHEN (NEW.id % 1000 = 0) EXECUTE FUNCTION count_up();
         ALTER TABLE note ENABLE ALWAYS TRIGGER count_up",
    );
    pipeline.catch_up();
    assert_eq!(tally(&copy), [ROWS, ROWS, 1]);
    assert_eq!(copy.rows("SELECT thousands FROM total"), [[Some("30".to_owned())]]);
}
