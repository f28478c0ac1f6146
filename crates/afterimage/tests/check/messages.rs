//! Mistakes with topics and files.

use afterimage_testbed::{Topic, unique};
use tempfile::TempDir;

use crate::checked::{CheckedPipeline, no_sql};
use crate::support::Store;
use crate::support::unisys::{insert, whole};

fn source() -> Store {
    let source = Store::sqlite();
    source.execute(
        "CREATE TABLE item (id integer PRIMARY KEY, name text);
         INSERT INTO item VALUES (1, hex(randomblob(3000)))",
    );
    source
}

#[test]
fn topics_with_the_wrong_settings() {
    let (source, topic, name) = (source(), Topic::unique(), unique("test"));
    topic.create(1, &[("max.message.bytes", "2000")]);
    topic.produce(0, &["earlier"]);
    Topic::named(format!("afterimage_checkpoint_{name}")).create(1, &[]);
    let mut pipeline = CheckedPipeline::new(&source.url(), &topic.url())
        .with(&["--name", &name, "--format", "unisys"])
        .with(&["--set", "kafka.transaction.timeout.ms=99000000"]);
    let mistakes =
        ["cleanup.policy=delete", "over the limit of", "over the broker's", "from before"];
    // The testbed has Kafka's admin client, but not its scripts.
    for problem in pipeline.problems(&mistakes) {
        if let Some((_, rest)) = problem.split_once("--entity-type topics --entity-name ") {
            let (topic, setting) = rest.split_once(" --add-config ").unwrap();
            let (key, value) = setting.split_once('=').unwrap();
            Topic::named(topic).set_config(key, value);
        }
    }
    pipeline.repair(&mistakes[2..], no_sql);
    pipeline.passes_and_replicates();
}

#[test]
fn a_value_that_the_format_cannot_hold() {
    let source = source();
    source.execute("INSERT INTO item VALUES (2, char(1))");
    let mut pipeline = CheckedPipeline::new(&source.url(), "-").with(&["--format", "connx"]);
    pipeline.repair(&["(id=2): column name: XML cannot carry"], no_sql);
    pipeline.passes_and_replicates();
}

#[test]
fn a_file_in_the_way_and_a_missing_folder() {
    let (source, folder) = (source(), TempDir::new().unwrap());
    let file = folder.path().join("it's.json");
    std::fs::write(&file, "mine").unwrap();
    let mut pipeline = CheckedPipeline::new(&source.url(), file.to_str().unwrap());
    pipeline.repair(&["did not make it"], no_sql);
    pipeline.passes_and_replicates();

    let deep = format!("sqlite:{}/new folder/copy.db", folder.path().display());
    let mut pipeline = CheckedPipeline::new(&source.url(), &deep);
    pipeline.repair(&["there is no folder"], no_sql);
    pipeline.passes_and_replicates();
}

#[test]
fn a_feed_is_read_as_far_as_the_sample_goes() {
    let (topic, copy) = (Topic::unique(), Store::sqlite());
    let pipeline = CheckedPipeline::new(&topic.url(), &copy.url());
    assert!(
        pipeline
            .check()
            .succeeds()
            .stdout
            .contains("warning in the source: the cluster has no topic")
    );
    topic.create(1, &[]);
    topic.produce(0, &[1, 2, 3].map(|number| whole(number, &[insert(number, "bolt")])));
    let report = pipeline.command("check").with(&["--sample", "2"]).run().succeeds().stdout;
    assert!(report.contains("tried 2 rows of 1 table; --sample all"), "{report}");
    topic.produce(0, &["<broken"]);
    pipeline.problems(&["partition 0, offset 3"]);
}
