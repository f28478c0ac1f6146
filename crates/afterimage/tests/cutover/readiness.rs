//! Each reason for which a target is not ready.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use afterimage_testbed::unique;

use crate::fixtures::{Move, assert_refuses, indexes, library, on_routes, ready, write};
use crate::support::{Afterimage, Store, rows};

#[track_caller]
fn assert_is_not_ready(cutover: &Afterimage, phrases: &[&str]) {
    let outcome = cutover.run();
    assert_eq!(outcome.code, Some(3), "{}{}", outcome.stdout, outcome.stderr);
    let (_, reasons) = outcome.stdout.split_once("The target is not ready:").unwrap();
    phrases
        .iter()
        .for_each(|phrase| assert!(reasons.contains(phrase), "no {phrase:?} in {reasons}"));
}

#[test]
fn the_source_is_still_written_to() {
    let it = Move::loaded(library(Store::mysql), Store::postgres());
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for price in
                (2..100).cycle().take(3000).take_while(|_| !is_done.load(Ordering::Relaxed))
            {
                it.source.execute(&format!("UPDATE book SET price = {price}"));
                thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        let cutover = it.pipeline.verb("cutover").with(&["--quiet-for", "4", "--wait", "2"]);
        assert_is_not_ready(&cutover, &["still being written to"]);
        let mut running = it.pipeline.start();
        running.until_following();
        assert_is_not_ready(&cutover, &["still being written to"]);
        is_done.store(true, Ordering::Relaxed);
        ready(&it.cutover());
    });
}

#[test]
fn the_rows_differ_or_break_a_foreign_key() {
    on_routes(&[(1, 0), (1, 1), (1, 2)], |source, target| {
        let it = Move::loaded(library(source), target());
        write(&it.target, "UPDATE book SET title = 'Stray' WHERE id = 2").unwrap();
        it.source.execute("SET foreign_key_checks = 0; INSERT INTO book (shelf_id) VALUES (77)");
        assert_is_not_ready(
            &it.cutover(),
            &["(id=2)", "Stray", "no row for shelf_id=77", "copy.skip=book_ibfk_1"],
        );

        it.pipeline.verb("verify").with(&["--repair"]).run().succeeds();
        ready(&it.cutover().set("copy.skip=book_ibfk_1"));

        // Running it again never takes a sequence back.
        write(&it.target, "INSERT INTO book (shelf_id) VALUES (1); DELETE FROM book WHERE id = 5")
            .unwrap();
        ready(&it.cutover());
        write(&it.target, "INSERT INTO book (shelf_id) VALUES (1)").unwrap();
        assert_eq!(it.target.rows("SELECT max(id) FROM book"), rows(&["6"]));
    });
}

#[test]
fn the_copy_has_only_its_keys() {
    on_routes(&[(1, 0), (0, 1), (1, 2)], |source, target| {
        let it = Move::new(library(source), target());
        it.cutover().run().fails_with(&["no pipeline named"]);
        it.pipeline.catch_up();
        assert_is_not_ready(&it.cutover(), &["the target lacks", "copy.schema=full"]);
        assert_eq!(ready(&it.cutover().set("copy.schema=full"))["sequences"], 2);
        assert_eq!(indexes(&it.target).len(), 3);
        write(&it.target, "INSERT INTO book (shelf_id) SELECT id FROM shelf WHERE is_open")
            .unwrap();
        assert_eq!(it.target.rows("SELECT id, binding FROM book WHERE id > 2"), rows(&["4|paper"]));
    });
}

#[test]
fn the_command_lacks_the_pipeline_s_tables() {
    let it = Move::new(library(Store::sqlite), Store::sqlite());
    it.full().with(&["--tables", "book"]).catch_up().says("shelf is not carried");
    it.source.execute("UPDATE book SET title = 'Late'");
    assert_is_not_ready(&it.cutover(), &["does not carry shelf"]);
    it.cutover().with(&["--tables", "shelf"]).run().shows_wrong_usage(&["carries book"]);
    assert_eq!(ready(&it.cutover().with(&["--tables", "book"]))["equal_tables"], 1);
}

#[test]
fn a_role_that_is_no_replica_gets_its_foreign_keys_at_the_cutover() {
    let (source, target, role) = (library(Store::mysql), Store::postgres(), unique("loader"));
    let Store::Postgres(database) = &target else { unreachable!() };
    let (name, port) = (database.name(), database.port());
    target.execute(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT ALL ON SCHEMA public TO {role}; GRANT CREATE ON DATABASE {name} TO {role}"
    ));
    let url = format!("postgres://{role}:secret@{}:{port}/{name}", database.host());
    let it = Move { pipeline: Afterimage::replicate(source.url(), url), source, target };
    it.full().catch_up().says("left for `afterimage cutover`");

    // A foreign key in force would take the books with it.
    it.deliver(&[
        "SET foreign_key_checks = 0; DELETE FROM shelf WHERE id = 2",
        "INSERT INTO shelf VALUES (2, 'B', 1)",
    ]);
    assert_eq!(ready(&it.cutover())["foreign_keys"], 1);
    assert_refuses(&it.target, "INSERT INTO book (shelf_id) VALUES (9)", &["foreign key"]);
    assert_eq!(
        it.target.rows("SELECT convalidated FROM pg_constraint WHERE contype = 'f'"),
        rows(&["t"])
    );
}
