//! `check` and `status` leave nothing behind, and show no password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use afterimage_testbed::{Database, MysqlDatabase, Topic, kafka_topics, unique};
use tempfile::TempDir;

use crate::checked::{CheckedPipeline, PASSWORD, as_user};
use crate::support::Afterimage;

const TABLE: &str = "CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1)";

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path).into_iter().chain([(path, Vec::new())]).collect(),
        false => vec![(path.clone(), std::fs::read(path).unwrap())],
    };
    std::fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn nothing_is_made_at_either_end() {
    let (folder, name, topic) = (TempDir::new().unwrap(), unique("test"), Topic::unique());
    let at = |scheme: &str, file: &str| format!("{scheme}{}/{file}", folder.path().display());
    let [postgres, postgres_copy] = [(); 2].map(|()| Database::create());
    let [mysql, mysql_copy] = [(); 2].map(|()| MysqlDatabase::create());
    postgres.execute("CREATE TABLE item (id int); INSERT INTO item VALUES (1)");
    mysql.execute(TABLE);
    let sqlite = at("sqlite:", "app.db");
    Afterimage::command(&["sql", &sqlite, "--trail", &at("", "audit"), TABLE]).run().succeeds();
    let state = || {
        let objects = "SELECT relname, relreplident FROM pg_class
                       UNION ALL SELECT nspname, NULL FROM pg_namespace
                       UNION ALL SELECT pubname, NULL FROM pg_publication
                       UNION ALL SELECT slot_name, NULL FROM pg_replication_slots
                                 WHERE database = current_database() ORDER BY 1";
        let tables = [&mysql, &mysql_copy].map(|it| it.rows("SHOW TABLES"));
        ([&postgres, &postgres_copy].map(|it| it.rows(objects)), tables, files(folder.path()))
    };
    let before = state();
    for (source, target) in [
        (postgres.url(), mysql_copy.url()),
        (postgres.url(), topic.url()),
        (mysql.url(), postgres_copy.url()),
        (mysql.url(), at("trail:", "new/trail")),
        (sqlite, at("", "out.json")),
        (at("trail:", "audit"), at("sqlite:", "copy.db")),
    ] {
        let options = ["--name", &name, "--set", "postgres.replica_identity=full"];
        let pipeline = CheckedPipeline::new(&source, &target).with(&options);
        let outcome = pipeline.check();
        assert!(
            outcome.code == Some(0) && outcome.stdout.contains("all that they have"),
            "{outcome:?}"
        );
        pipeline.command("status").run().succeeds();
    }
    assert!(state() == before);
    assert!(!kafka_topics().iter().any(|it| it == topic.name() || it.contains(&name)));
}

#[test]
fn no_password_is_shown() {
    let (postgres, mysql) = (Database::create(), MysqlDatabase::create());
    postgres.execute(TABLE);
    let secrets = [postgres.password(), mysql.password(), PASSWORD];
    let working = CheckedPipeline::new(&postgres.url(), &mysql.url());
    working.passes_and_replicates();
    let refused =
        CheckedPipeline::new(&as_user(&mysql.url(), "nobody"), &as_user(&postgres.url(), "nobody"));
    let kafka = CheckedPipeline::new(&postgres.url(), &Topic::unique().url())
        .with(&["--set", &format!("kafka.sasl.password={PASSWORD}")]);
    for pipeline in [working, refused, kafka] {
        for command in ["check", "status"].map(|verb| pipeline.command(verb)) {
            let said = format!("{:?}", [command.run(), command.with(&["--json"]).run()]);
            assert!(!secrets.iter().any(|secret| said.contains(secret)), "{said}");
        }
    }
}
