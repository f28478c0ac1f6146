//! Ad hoc queries. The target is tested with the rules that it shares, in `afterimage-sql`.

use std::path::Path;

use afterimage_model::Result;
use afterimage_sqlite::{RowSink, Value, query};
use tempfile::{NamedTempFile, TempDir};

#[derive(Default)]
struct Lines(Vec<String>);

impl RowSink for Lines {
    fn columns(&mut self, names: &[&str]) -> Result<()> {
        self.0.push(names.join(" "));
        Ok(())
    }

    fn row(&mut self, values: &[Value]) -> Result<()> {
        self.0.push(format!("{values:?}"));
        Ok(())
    }
}

fn run(path: &Path, sql: &str) -> Result<Vec<String>, String> {
    let mut lines = Lines::default();
    query(path, sql, &mut lines).map(|()| lines.0).map_err(|error| error.to_string())
}

#[test]
fn each_statement_runs_and_gives_its_own_result() {
    let file = NamedTempFile::new().unwrap();
    let sql = "CREATE TABLE t (a, b, c, d, e); SELECT a FROM t; -- none yet
               INSERT INTO t VALUES (NULL, 1, 0.5, ';', x'FF'); SELECT * FROM t;";
    let row = r#"[Null, Integer(1), Real(0.5), Text(";"), Blob([255])]"#;
    assert_eq!(run(file.path(), sql).unwrap(), ["a", "a b c d e", row]);
}

#[test]
fn mistakes_come_with_a_remedy() {
    let file = NamedTempFile::new().unwrap();
    assert!(run(file.path(), "BEGIN; CREATE TABLE t (a)").unwrap_err().contains("COMMIT"));
    assert!(run(file.path(), "SELECT * FROM t").unwrap_err().contains("fix: list the tables"));

    let folder = TempDir::new().unwrap();
    let missing = folder.path().join("missing.db");
    assert!(run(&missing, "SELECT 1").unwrap_err().contains("fix: check the path"));
    assert!(!missing.exists());
}
