//! `schema --as sql`, judged by PostgreSQL.

use afterimage_testbed::Database;

use crate::support::Afterimage;

pub const EVERY_TYPE: &str = include_str!("../postgres/every_type.sql");

pub fn schema_of(database: &Database) -> String {
    Afterimage::command(&["schema", &database.url(), "--as", "sql"]).run().succeeds().stdout
}

#[test]
fn postgres_runs_our_sql_and_gets_the_same_tables() {
    let (source, copy) = (Database::create(), Database::create());
    source.execute(EVERY_TYPE);
    source.execute(r#"CREATE SCHEMA "a;b"; CREATE TABLE "a;b"."c""d" ("--" int PRIMARY KEY)"#);
    let sql = schema_of(&source);
    assert!(sql.contains(r#""a_jsonbs" jsonb[],"#) && !sql.contains("afterimage:"), "{sql}");
    copy.execute(&sql);
    assert_eq!(schema_of(&copy), sql);
}
