//! Changes to tables arrive in order with their rows.

use crate::origin::Origin;

on_every_source!(changes_are_followed_while_streaming, changes_are_followed_from_behind);

const SETUP: &str = "CREATE TABLE note (id int PRIMARY KEY, body varchar(5), spare int);
                     INSERT INTO note VALUES (1, 'one', 10);
                     CREATE TABLE old (id int PRIMARY KEY); INSERT INTO old VALUES (1)";

const HISTORY: [&str; 4] = [
    "INSERT INTO note VALUES (2, 'two', 20); ALTER TABLE note ADD COLUMN stars int DEFAULT 3;
     INSERT INTO note VALUES (3, 'three', 30, 5)",
    "ALTER TABLE note DROP COLUMN spare; INSERT INTO note VALUES (4, 'four', 1)",
    "CREATE TABLE tag (id int PRIMARY KEY); INSERT INTO tag VALUES (1); INSERT INTO tag VALUES (2)",
    "INSERT INTO old VALUES (2); DROP TABLE old; DELETE FROM tag WHERE id = 1",
];

fn changes_are_followed_while_streaming(origin: &Origin) {
    let (pipeline, copy) = origin.copied(SETUP);
    let mut running = pipeline.start();
    for step in HISTORY {
        origin.execute(step);
        origin.await_delivery(&mut running, &copy);
    }
}

fn changes_are_followed_from_behind(origin: &Origin) {
    let (pipeline, copy) = origin.copied(SETUP);
    HISTORY.into_iter().for_each(|step| origin.execute(step));
    pipeline.catch_up();
    copy.assert_equals(&origin.database);
}
