//! What the SQData tests share.

use afterimage_testbed::{Database, unique};

use crate::support::Afterimage;

pub const STAFF: &str = r#"
    CREATE TABLE staff (id int PRIMARY KEY, "Full Name" text DEFAULT 'nobody', pay numeric(9, 2),
                        hired date);
    ALTER TABLE staff REPLICA IDENTITY FULL;
    INSERT INTO staff VALUES (1, 'Ada', 59250, '1978-09-15')"#;

pub fn database(setup: &str) -> Database {
    let database = Database::create();
    database.execute(setup);
    database
}

pub fn writer(source: &Database, target: &str, format: &str) -> Afterimage {
    Afterimage::command(&["replicate", &source.url(), target, "--format", format])
        .named(&unique("test"))
}

/// It is not told the format.
pub fn reader(source: &str, target: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, target]).named(&unique("test"))
}
