//! Steps `migrate.py` through the application's migrations.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use afterimage_testbed::host::python_with;

use crate::support::Store;

const DRIVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/django/migrate.py");
const PACKAGES: &[&str] = &[
    "Django==5.2.20",
    "django-celery-beat==2.9.0",
    "django-oauth-toolkit==3.4.2",
    "django-timezone-field==7.2.2",
    "psycopg[binary]==3.3.11",
    "PyMySQL==1.2.4",
];
/// Each app, and how many migrations it has.
const APPS: &[(&str, usize)] = &[
    ("django.contrib.admin", 3),
    ("django.contrib.auth", 12),
    ("django.contrib.contenttypes", 2),
    ("django.contrib.flatpages", 1),
    ("django.contrib.redirects", 2),
    ("django.contrib.sessions", 1),
    ("django.contrib.sites", 2),
    ("django_celery_beat", 21),
    ("oauth2_provider", 22),
];

fn driver(database: &Store, options: &[&str]) -> Command {
    let mut python = python_with("django", PACKAGES).unwrap();
    python.arg(DRIVER).args(options).arg(database.url()).args(APPS.iter().map(|(app, _)| app));
    python
}

/// The driver, which is killed when this is dropped.
pub struct History {
    driver: Child,
    names: Lines<BufReader<ChildStdout>>,
    errors: File,
    applied: Vec<String>,
}

impl History {
    /// Applies the first migration, since a new pipeline needs a table.
    pub fn begin(database: &Store) -> Self {
        Self::start(driver(database, &[]))
    }

    /// The migrated application, which does a round of writes in place of each migration. In PostgreSQL
    /// its tables are in this schema.
    pub fn application(database: &Store, schema: &str, seed: &str) -> Self {
        let mut python = driver(database, &["--write", seed]);
        python.env("PGOPTIONS", format!("-c search_path={schema}"));
        Self::start(python)
    }

    fn start(mut python: Command) -> Self {
        let errors = tempfile::tempfile().unwrap();
        python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone().unwrap());
        let mut driver = python.spawn().unwrap();
        let names = BufReader::new(driver.stdout.take().unwrap()).lines();
        let mut history = Self { driver, names, errors, applied: Vec::new() };
        history.await_migration();
        history
    }

    pub fn is_complete(&self) -> bool {
        self.applied.len() == APPS.iter().map(|(_, migrations)| migrations).sum::<usize>()
    }

    pub fn applied(&self) -> usize {
        self.applied.len()
    }

    /// Applies the next migration, and then writes to every table.
    pub fn advance(&mut self) {
        writeln!(self.driver.stdin.as_ref().unwrap()).unwrap();
        self.await_migration();
    }

    fn await_migration(&mut self) {
        let name = self.names.next().expect("the driver ended before the last migration");
        self.applied.push(name.unwrap());
        if self.is_complete() {
            drop(self.driver.stdin.take());
            assert!(self.names.next().is_none(), "there are more migrations than expected");
            assert!(self.driver.wait().unwrap().success(), "the driver failed");
        }
    }
}

impl Drop for History {
    fn drop(&mut self) {
        let _ = self.driver.kill();
        let _ = self.driver.wait();
        if std::thread::panicking() {
            let latest = &self.applied[self.applied.len().saturating_sub(5)..];
            let mut said = String::new();
            let _ = self.errors.rewind().and_then(|()| self.errors.read_to_string(&mut said));
            eprintln!("the latest migrations were {latest:?}\n{said}");
        }
    }
}
