//! Mistakes in setting up PostgreSQL.

use afterimage_testbed::{Database, PostgresServer, unique};

use crate::checked::{CheckedPipeline, PASSWORD, as_user, no_sql};
use crate::support::{Afterimage, SqliteFile, Store};

/// A role whose name needs quotes.
fn role(database: &Database) -> String {
    let role = format!("The {}", unique("role"));
    database.execute(&format!("CREATE ROLE \"{role}\" LOGIN PASSWORD '{PASSWORD}'"));
    role
}

#[test]
fn a_server_that_is_not_set_up_for_replication() {
    let settings =
        [("wal_level", "replica"), ("max_replication_slots", "0"), ("max_wal_senders", "0")];
    let mut server = PostgresServer::start(&settings);
    let (source, copy) = (server.database(), SqliteFile::new());
    source.execute("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    let mut pipeline = CheckedPipeline::new(&source.url(), &copy.url());
    let mistakes = ["wal_level = replica", "no replication slot is free", "no WAL sender is free"];
    pipeline.repair(&mistakes, |_, sql| source.execute(sql));
    server.stop();
    server.start_again();
    pipeline.passes_and_replicates();

    source.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    pipeline.repair(&["there is a gap"], no_sql);
    pipeline.passes_and_replicates();
}

#[test]
fn a_source_role_with_no_rights_and_a_table_with_no_key() {
    let (source, copy) = (Database::create(), Store::sqlite());
    let (carrier, owner) = (role(&source), role(&source));
    source.execute(&format!(
        r#"CREATE SCHEMA "Back office";
           CREATE TABLE "Back office"."The ""tally""" (n int);
           CREATE TABLE item (id int PRIMARY KEY);
           INSERT INTO item VALUES (1);
           ALTER TABLE item OWNER TO "{owner}", ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"#
    ));
    let mut pipeline = CheckedPipeline::new(&as_user(&source.url(), &carrier), &copy.url());
    let mistakes = [
        "REPLICATION;",
        "lacks CREATE",
        "lacks USAGE",
        "cannot publish the tables that",
        "cannot publish \"Back office\"",
        "row security",
        "has no primary key",
    ];
    pipeline.repair(&mistakes, |_, sql| source.execute(sql));
    pipeline.passes_and_replicates();
    assert_eq!(copy.rows("SELECT * FROM item").len(), 1);
}

#[test]
fn a_format_that_needs_whole_rows() {
    let source = Database::create();
    source.execute("CREATE TABLE item (id int PRIMARY KEY, name text)");
    let mut pipeline = CheckedPipeline::new(&source.url(), "-").with(&["--format", "connx"]);
    pipeline.repair(&["does not log whole rows"], |_, sql| source.execute(sql));
    pipeline.passes_and_replicates();
}

#[test]
fn a_target_with_no_rights_old_rows_and_columns_that_do_not_fit() {
    let (source, target) = (Store::sqlite(), Database::create());
    source.execute(
        "CREATE TABLE \"It'em\" (id integer PRIMARY KEY, name text, note text, size integer, extra text);
         INSERT INTO \"It'em\" VALUES (1, 'a long name', NULL, 70000, 'a' || char(0))",
    );
    target.execute(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE TABLE \"It'em\" (id int PRIMARY KEY, name varchar(4), note text NOT NULL,
                                 size smallint, own int NOT NULL);
         INSERT INTO \"It'em\" VALUES (9, '', '', 0, 0)",
    );
    let mut pipeline = CheckedPipeline::new(&source.url(), &as_user(&target.url(), &role(&target)));
    let mistakes = [
        "lacks CREATE on SCHEMA",
        "lacks SELECT, INSERT, UPDATE, DELETE",
        "needs new columns",
        "(id=1): column name",
        "(id=1): column note cannot be NULL",
        "(id=1): column size",
        "(id=1): column extra: PostgreSQL cannot hold the NUL",
        "has no own",
    ];
    pipeline.repair(&mistakes, |_, sql| target.execute(sql));
    pipeline.repair(&["already has rows"], no_sql);
    pipeline.passes_and_replicates();
    assert_eq!(target.value("SELECT name FROM \"It'em\""), "a long name");
}

#[test]
fn null_in_a_key_that_the_user_chose_is_no_problem() {
    let source = Database::create();
    source.execute("CREATE TABLE k (code text, v int); INSERT INTO k VALUES (NULL, 1)");
    let pipeline = Afterimage::replicate(source.url(), "-");
    let pipeline = pipeline.with(&["--key", "k=code", "--load", "only"]);
    pipeline.verb("check").run().succeeds();
    pipeline.run().succeeds();
}
