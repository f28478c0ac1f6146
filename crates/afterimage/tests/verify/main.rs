//! `afterimage verify`, between every two kinds of database.

#[path = "../support/mod.rs"]
mod support;

mod differences;
mod feeds;
mod in_flight;
mod repair;
mod rules;
mod values;

use serde_json::Value;
use support::{Afterimage, Store};

struct Pair {
    source: Store,
    copy: Store,
    pipeline: Afterimage,
}

impl Pair {
    fn new(source: Store, copy: Store, sql: &str) -> Self {
        source.execute(sql);
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        Self { pipeline: pipeline.set("postgres.replica_identity=full"), source, copy }
    }

    fn loaded(source: Store, copy: Store, sql: &str) -> Self {
        let pair = Self::new(source, copy, sql);
        pair.pipeline.catch_up();
        pair
    }

    /// PostgreSQL keeps a MySQL database's name as the schema's.
    fn damage(&self, sql: &str) {
        match (&self.source, &self.copy) {
            (Store::Mysql(source), Store::Postgres(_)) => {
                self.copy.execute(&format!("SET search_path = {}; {sql}", source.name()));
            }
            _ => self.copy.execute(sql),
        }
    }

    #[track_caller]
    fn report(&self, options: &[&str], code: i32) -> Value {
        let outcome = self.pipeline.verb("verify").with(&["--json"]).with(options).run();
        assert_eq!(outcome.code, Some(code), "{}{}", outcome.stdout, outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// Each as `TABLE KIND KEY COLUMNS xCOUNT`, sorted.
    #[track_caller]
    fn findings(&self, options: &[&str], code: i32) -> Vec<String> {
        let line = |it: &Value| {
            let text = |value: &Value| value.as_str().unwrap_or("NULL").to_owned();
            let key = Vec::from_iter(it["key"].as_object().unwrap().values().map(text)).join(",");
            let columns = it["columns"].as_array().unwrap().iter().map(|it| text(&it["name"]));
            let (table, kind) = (text(&it["table"]), text(&it["kind"]));
            format!("{table} {kind} {key} [{}] x{}", Vec::from_iter(columns).join(","), it["count"])
        };
        let report = self.report(options, code);
        let mut lines = Vec::from_iter(report["differences"].as_array().unwrap().iter().map(line));
        lines.sort();
        lines
    }

    #[track_caller]
    fn assert_agrees(&self) {
        let report = self.report(&[], 0);
        assert_eq!(report["differences"], Value::Array(Vec::new()));
        let tables = report["tables"].as_array().unwrap();
        assert!(tables.iter().any(|table| table["target_rows"] != 0), "{report}");
    }
}

#[macro_export]
macro_rules! on_pairs {
    ($test:ident: $($name:ident = $source:ident $copy:ident,)*) => {
        mod $test {
            use $crate::support::Store;
            $(#[test] fn $name() { super::$test(Store::$source(), Store::$copy()) })*
        }
    };
}
