//! The tables and backlogs. A row has 13 columns and about 200 bytes.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use afterimage_testbed::Database;
use anyhow::{Result, ensure};

pub const COLUMNS: &str = "(
    id bigint PRIMARY KEY, firm text NOT NULL, buyer text, role text, mail text, street text, town text,
    county text, postcode text, country text, phone text, owed numeric(12, 2), changed timestamp)";

/// The row for the number `n`.
pub const ROW: &str = "
    n, 'Traders ' || left(md5(n::text), 14), 'Buyer of ' || right(md5(n::text), 7),
    (ARRAY['Head of Purchasing', 'Partner', 'Regional Controller', 'Stores Assistant'])[n % 4 + 1],
    'shop' || n || '@example.com', n % 9973 || ' ' || substr(md5(n::text), 15, 10) || ' Avenue',
    'Town ' || n % 4999, 'County ' || n % 47, to_char(n % 99991, 'FM00000'),
    (ARRAY['Portugal', 'Canada', 'New Zealand', 'Norway', 'Uruguay'])[n % 5 + 1],
    to_char(n % 9999991, '\"+1-555-\"FM0000000'), n * 6007 % 9999991 / 100.0,
    timestamp '2025-01-01' + n * interval '1.000321 seconds'";

/// Tables named `client0` and up, which share `rows` rows.
#[derive(Clone, Copy)]
pub struct Tables {
    pub count: u64,
    pub rows: u64,
}

/// Six inserts, three updates and a delete in every ten changes, at scattered keys.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub changes: u64,
    /// 1, or a multiple of 10.
    pub per_transaction: u64,
}

impl Tables {
    pub fn fill(self, database: &Database) {
        for table in 0..self.count {
            database.execute(&format!(
                "CREATE TABLE client{table} {COLUMNS};
                 INSERT INTO client{table} SELECT {ROW} FROM generate_series(1::bigint, {}) n",
                self.rows / self.count,
            ));
        }
        database.execute("VACUUM (FREEZE, ANALYZE)");
    }
}

impl Backlog {
    /// How many of its changes carry a whole new row.
    pub fn new_rows(self) -> u64 {
        self.changes / 10 * 9
    }

    /// Commits the changes in rounds of inserts, updates and deletes, each round on the next table.
    pub fn write(self, database: &Database, tables: Tables) {
        let (rows, tenth) = (tables.rows / tables.count, self.per_transaction.div_ceil(10));
        let (kept, deleted) = (rows / 10 * 9, rows / 10);
        let statements = [
            (
                6,
                format!(
                    "INSERT INTO %I SELECT {} FROM (SELECT {rows} + 1 + i AS n FROM generate_series($1, $2) i) _",
                    ROW.replace('%', "%%")
                ),
            ),
            (
                3,
                format!(
                    "UPDATE %I SET owed = owed + 2.75, changed = changed + '1 hour' WHERE id = ANY(ARRAY(SELECT i * 6007 %% {kept} + 1 FROM generate_series($1, $2) i))"
                ),
            ),
            (
                1,
                format!(
                    "DELETE FROM %I WHERE id = ANY(ARRAY(SELECT i * 6007 %% {deleted} + {kept} + 1 FROM generate_series($1, $2) i))"
                ),
            ),
        ];
        let round = statements.map(|(share, sql)| {
            let (run, count) =
                (format!("EXECUTE format($sql${sql}$sql$, name) USING"), share * tenth);
            let (first, last) =
                (format!("turn * {count}"), format!("turn * {count} + {count} - 1"));
            if self.per_transaction == 1 {
                format!(
                    "FOR i IN {first}..{last} LOOP {run} i::bigint, i::bigint; COMMIT; END LOOP;"
                )
            } else {
                format!("{run} {first}, {last};")
            }
        });
        let mut session = database.client();
        for sql in [
            "SET synchronous_commit = off",
            &format!(
                "DO $$ DECLARE name text; turn bigint; BEGIN FOR round IN 0..{} LOOP
                     name := 'client' || round % {count}; turn := round / {count};
                     {} COMMIT;
                 END LOOP; END $$",
                self.changes / (10 * tenth) - 1,
                round.concat(),
                count = tables.count,
            ),
            "CHECKPOINT",
        ] {
            session.batch_execute(sql).expect("the backlog can be written");
        }
    }
}

/// A checksum of the table `client0`, for comparing two databases.
pub fn digest(database: &Database) -> String {
    database.value(
        "SELECT count(*) || ' ' || coalesce(sum(hashtextextended(c::text, 0)), 0) FROM client0 c",
    )
}

/// Counts the new rows in a file of any format by their mail addresses, of which each has one.
pub fn check_new_rows(file: &Path, expected: u64) -> Result<()> {
    let mut found = 0;
    for after_at in BufReader::new(File::open(file)?).split(b'@') {
        found += u64::from(after_at?.starts_with(b"example.com"));
    }
    ensure!(found == expected, "{} has {found} rows, not {expected}", file.display());
    Ok(())
}
