//! The statements of docs/privileges.md are enough, and each is needed.

use afterimage_testbed::unique;

use crate::checked::{CheckedPipeline, PASSWORD, as_user};
use crate::support::Store;

const PAGE: &str = include_str!("../../../../docs/privileges.md");

/// Runs the first block under a heading, but for one statement, and returns the new user's URL.
/// `None` if there is no such statement.
fn admit(store: &Store, heading: &str, owner: &str, but_for: Option<usize>) -> Option<String> {
    let section = PAGE.split_once(&format!("## {heading}\n")).unwrap().1;
    let block = section.split_once("```sql\n").unwrap().1.split_once("```").unwrap().0;
    let database = match store {
        Store::Postgres(database) => database.name(),
        Store::Mysql(database) => database.name(),
        Store::Sqlite(_) => unreachable!(),
    };
    let mut statements = Vec::from_iter(block.lines());
    if let Some(at) = but_for {
        statements.get(at)?;
        statements.remove(at);
    }
    let user = unique("user");
    let names = [
        ("shop_owner", owner),
        ("shop", database),
        ("carrier", &user),
        ("loader", &user),
        ("secret", PASSWORD),
    ];
    for statement in statements {
        store.execute(
            &names.iter().fold(statement.to_owned(), |sql, (old, new)| sql.replace(old, new)),
        );
    }
    Some(as_user(&store.url(), &user))
}

/// `ends` has each store with its heading.
fn the_page_is_exact(ends: [(&Store, &str); 2], owner: &str) {
    let [(source, _), (target, _)] = ends;
    let urls = ends.map(|(store, heading)| admit(store, heading, owner, None).unwrap());
    for (end, (store, heading)) in ends.into_iter().enumerate() {
        // The first statement makes the user.
        for lesser in (1..).map_while(|at| admit(store, heading, owner, Some(at))) {
            let mut urls = urls.clone();
            urls[end] = lesser;
            let report = CheckedPipeline::new(&urls[0], &urls[1])
                .check()
                .fails_with(&["found 1 problem"])
                .stdout;
            assert!(report.contains("\n  sql: GRANT "), "{report}");
        }
    }
    let pipeline = CheckedPipeline::new(&urls[0], &urls[1]).with(&["--on-error", "park"]);
    pipeline.passes_and_replicates();
    source.execute("INSERT INTO item VALUES (2, 'b', 0), (3, 'c', 0)");
    source.execute("UPDATE item SET name = 'x'; DELETE FROM item WHERE id = 1");
    assert!(
        pipeline
            .command("status")
            .with(&["--json"])
            .run()
            .succeeds()
            .stdout
            .contains("\"is_behind\":true")
    );
    pipeline.command("replicate").catch_up();
    source.execute("ALTER TABLE item ADD COLUMN size integer, DROP COLUMN old");
    source.execute("UPDATE item SET size = id");
    pipeline.command("replicate").catch_up();
    target.assert_equals(source);
    pipeline.command("replicate").with(&["--reload"]).catch_up();
    pipeline.command("verify").run().succeeds();
    pipeline.command("remove").run().succeeds();
}

const COLUMNS: &str = "(id integer PRIMARY KEY, name text, old integer)";

#[test]
fn postgres_to_mysql() {
    let (source, target, owner) = (Store::postgres(), Store::mysql(), unique("owner"));
    source.execute(&format!(
        "CREATE ROLE {owner}; CREATE TABLE item {COLUMNS}; ALTER TABLE item OWNER TO {owner};
         INSERT INTO item VALUES (1, 'a', 0)"
    ));
    the_page_is_exact(
        [(&source, "PostgreSQL as a source"), (&target, "MySQL as a target")],
        &owner,
    );
}

#[test]
fn mysql_to_postgres() {
    let (source, target) = (Store::mysql(), Store::postgres());
    source.execute(&format!("CREATE TABLE item {COLUMNS}; INSERT INTO item VALUES (1, 'a', 0)"));
    // Before version 15, everyone has it.
    target.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    the_page_is_exact([(&source, "MySQL as a source"), (&target, "PostgreSQL as a target")], "");
}
