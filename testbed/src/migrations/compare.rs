//! Compares the copy with its source through the databases' own drivers: the names of the tables,
//! the names of their columns, and their rows as multisets of text.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::dialect::Dialect;
use crate::harness::ledger::{Ledger, Session};

/// How many of a table's differing rows are described.
const ROWS_SHOWN: usize = 6;

/// The source or the target of a trial.
pub struct Side {
    pub dialect: Dialect,
    pub ledger: Ledger,
}

struct Contents {
    /// In alphabetical order, which is also the order of each row's values.
    columns: Vec<String>,
    rows: Vec<Vec<Option<String>>>,
}

/// Describes each difference in a line. The target may keep the tables in `may_remain` although
/// the source has none of that name.
pub fn differences(
    source: &Side,
    target: &Side,
    may_remain: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let (originals, mut copies) = (source.read()?, target.read()?);
    let mut found = Vec::new();
    for (table, original) in &originals {
        match copies.remove(table) {
            // A swap that the source refused has left its work table, which is not carried.
            None if table.ends_with("_gho") || table.ends_with("_del") => {}
            None => found.push(format!("{table} is missing at the target")),
            Some(copy) if copy.columns != original.columns => found.push(format!(
                "{table} has the columns ({}) at the source, and ({}) at the target",
                original.columns.join(", "),
                copy.columns.join(", ")
            )),
            Some(copy) => found.extend(differing_rows(table, original, &copy)),
        }
    }
    let extra = copies.keys().filter(|table| !may_remain.contains(*table));
    found.extend(extra.map(|table| format!("{table} is only at the target")));
    Ok(found)
}

fn differing_rows(table: &str, original: &Contents, copy: &Contents) -> Vec<String> {
    let mut occurrences = BTreeMap::<_, [usize; 2]>::new();
    for (side, contents) in [original, copy].into_iter().enumerate() {
        for row in &contents.rows {
            occurrences.entry(row).or_default()[side] += 1;
        }
    }
    occurrences.retain(|_, [at_source, at_target]| at_source != at_target);
    let describe = |(row, [at_source, at_target]): (&Vec<Option<String>>, [usize; 2])| {
        let cell = |(column, value): (&String, &Option<String>)| {
            format!("{column}={}", value.as_deref().unwrap_or("NULL"))
        };
        let cells = original.columns.iter().zip(row).map(cell).collect::<Vec<_>>().join(", ");
        format!("{table} ({cells}): {at_source} at the source, {at_target} at the target")
    };
    occurrences.into_iter().take(ROWS_SHOWN).map(describe).collect()
}

impl Side {
    /// The tables by their names alone, since only a PostgreSQL target keeps the source's schema.
    fn read(&self) -> Result<BTreeMap<String, Contents>> {
        let mut session = self.ledger.connect()?;
        let mut tables = BTreeMap::new();
        for ([schema, table], mut columns) in self.columns_by_table(&mut session)? {
            columns.sort();
            let quote = |name: &String| self.dialect.quote(name);
            let list = columns.iter().map(quote).collect::<Vec<_>>().join(", ");
            let query = format!("SELECT {list} FROM {}.{}", quote(&schema), quote(&table));
            let contents = Contents { columns, rows: session.text_rows(&query)? };
            ensure!(tables.insert(table.clone(), contents).is_none(), "two schemas have a {table}");
        }
        Ok(tables)
    }

    fn columns_by_table(
        &self,
        session: &mut Session,
    ) -> Result<BTreeMap<[String; 2], Vec<String>>> {
        let query = match self.dialect {
            Dialect::Postgres => {
                "SELECT nspname, relname, attname FROM pg_class c \
                 JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid \
                 WHERE nspname !~ '^(pg_|information_schema)' AND relkind IN ('r', 'p') \
                 AND NOT relispartition AND attnum > 0 AND NOT attisdropped"
            }
            Dialect::Mysql => {
                "SELECT table_schema, table_name, column_name FROM information_schema.columns \
                 WHERE table_schema = database()"
            }
            Dialect::Sqlite => {
                "SELECT 'main', t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                 WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'"
            }
        };
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for row in session.text_rows(query)? {
            if let [Some(schema), Some(table), Some(column)] = row.as_slice()
                && !table.starts_with("afterimage_")
            {
                tables.entry([schema.clone(), table.clone()]).or_default().push(column.clone());
            }
        }
        Ok(tables)
    }
}

#[test]
fn a_repeated_row_a_null_and_a_stray_table_are_differences() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let side = |file: &str, sql: &str| {
        let ledger = Ledger::Sqlite(folder.path().join(file));
        ledger.connect()?.execute(sql)?;
        anyhow::Ok(Side { dialect: Dialect::Sqlite, ledger })
    };
    let source = side("a", "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x'), (2, NULL)")?;
    let target = side(
        "b",
        "CREATE TABLE t (b, a); INSERT INTO t VALUES ('x', 1), ('x', 1); \
         CREATE TABLE stray (a); CREATE TABLE p1 (a); CREATE TABLE afterimage_checkpoint (a)",
    )?;
    assert_eq!(
        differences(&source, &target, &BTreeSet::from(["p1".to_owned()]))?,
        [
            "t (a=1, b=x): 1 at the source, 2 at the target",
            "t (a=2, b=NULL): 1 at the source, 0 at the target",
            "stray is only at the target",
        ]
    );
    Ok(())
}
