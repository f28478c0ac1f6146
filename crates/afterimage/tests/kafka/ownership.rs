//! The checkpoint's topic, and who may write under a pipeline's name.

use afterimage_testbed::{Compression, Database, Delivery, Message, Topic, unique};

use crate::fixtures::{checkpoint_topic, item, items, published, topic_with, without_group};
use crate::support::{Afterimage, Folder};

#[test]
fn another_pipeline_under_the_same_name_is_refused_and_fences_nobody() {
    let (source, target) = (topic_with(&[item(1)]), Topic::unique());
    let relay = Afterimage::replicate(source.url(), target.url());
    let mut running = relay.start();
    running.until("the first item", || published(&target) == [1]);

    let (other_source, other_target) = (topic_with(&[item(7)]), Topic::unique());
    for (from, to) in [(&other_source, &target), (&source, &other_target)] {
        let intruder = Afterimage::replicate(from.url(), to.url()).named(&relay.name);
        intruder.refuses(&["has another", "--name"]);
        let removal = Afterimage::command(&["remove", &from.url(), &to.url()]);
        removal.named(&relay.name).run().fails_with(&["has another"]);
    }

    source.produce(0, &[item(2)]);
    running.until("the second item", || published(&target) == [1, 2]);
    assert!(!running.stop().stderr.contains("trying again"));
    assert!(!other_target.exists());
}

#[test]
fn with_no_group_to_wait_in_a_second_copy_fences_the_first() {
    let (source, target) = (topic_with(&[item(1)]), Topic::unique());
    let relay = without_group(&Afterimage::replicate(source.url(), target.url()));
    let mut first = relay.start();
    first.until("the first item", || published(&target) == [1]);
    let mut second = relay.start();
    second.until_it_says("resuming");

    source.produce(0, &items(2..=50));
    first.wait().fails_with(&["another copy of this pipeline has taken over"]);
    second.until("the last item", || published(&target).contains(&50));
    second.stop();
    assert_eq!(published(&target), Vec::from_iter(1..=50));
}

#[test]
fn remove_deletes_the_checkpoint_and_keeps_the_messages() {
    let (source, target) = (topic_with(&[item(1)]), Topic::unique());
    let relay = Afterimage::replicate(source.url(), target.url());
    relay.catch_up();
    let checkpoint = checkpoint_topic(&relay);
    assert_eq!((checkpoint.partitions(), &*checkpoint.config("cleanup.policy")), (1, "compact"));

    let removal = Afterimage::command(&["remove", &source.url(), &target.url()]).named(&relay.name);
    removal.run().succeeds().says("removed the checkpoint");
    assert!(!checkpoint.exists());
    assert_eq!(published(&target), [1]);
    removal.run().succeeds().says("there is no pipeline");
}

#[test]
fn remove_leaves_a_topic_that_holds_something_else() {
    let (source, target, other) = (Topic::unique(), Topic::unique(), Topic::unique());
    other.create(1, &[("cleanup.policy", "compact")]);
    let record = Message::keyed("customer 1", "Ada");
    other.produce_with(0, &[record], Delivery::Plain, Compression::None);
    let setting = format!("kafka.checkpoint_topic={}", other.name());
    let removal = Afterimage::command(&["remove", &source.url(), &target.url()]);
    removal.set(&setting).run().fails_with(&[other.name(), "no checkpoint"]);
    Afterimage::replicate(source.url(), target.url()).set(&setting).refuses(&["no checkpoint"]);
    assert_eq!(other.read_committed().len(), 1);
}

#[test]
fn its_own_checkpoint_topic_and_id_let_a_pipeline_share_a_name() {
    let (source, first, second) = (topic_with(&[item(1)]), Topic::unique(), Topic::unique());
    let usual = Afterimage::replicate(source.url(), first.url());
    let mut running = usual.start();
    running.until("the first item", || published(&first) == [1]);

    let checkpoint = Topic::unique();
    let custom = Afterimage::replicate(source.url(), second.url())
        .named(&usual.name)
        .set(&format!("kafka.checkpoint_topic={}", checkpoint.name()));
    let with_id = custom.set(&format!("kafka.transactional.id={}", unique("id")));
    with_id.catch_up();
    custom.refuses(&["transactional.id"]);
    source.produce(0, &[item(2)]);
    with_id.catch_up();

    running.until("the second item", || published(&first) == [1, 2]);
    assert_eq!(published(&second), [1, 2]);
    assert!(!checkpoint.read_committed().is_empty());
}

#[test]
fn a_checkpoint_topic_that_would_expire_is_refused() {
    let relay = Afterimage::replicate(topic_with(&[item(1)]).url(), Topic::unique().url());
    checkpoint_topic(&relay).create(1, &[]);
    relay.refuses(&["cleanup.policy=compact"]);
}

#[test]
fn a_new_load_behind_earlier_messages_needs_consent_and_clears_first() {
    let (source, topic) = (Database::create(), Topic::unique());
    source.execute("CREATE TABLE part (id int PRIMARY KEY); INSERT INTO part VALUES (1)");
    let pipeline = Afterimage::replicate(source.url(), topic.url());
    pipeline.catch_up();
    pipeline.removal().run().succeeds();
    pipeline.refuses(&["from before this pipeline", "--reload"]);
    pipeline.with(&["--reload"]).catch_up();
    assert!(topic.read_committed()[1].text().contains("DeleteAll"));
}

#[test]
fn aborted_messages_do_not_stand_in_the_way_of_a_new_load() {
    let (folder, topic) = (Folder::new(), Topic::unique());
    topic.create(1, &[]);
    topic.produce_with(0, &[Message::new("lost")], Delivery::Aborted, Compression::None);
    Afterimage::replicate(folder.write("part.csv", "id\n1\n"), topic.url()).catch_up();
    assert_eq!(topic.read_committed().len(), 1);
}

#[test]
fn a_new_pipelines_own_messages_do_not_stand_in_the_way_of_its_next_table() {
    let (source, topic) = (Database::create(), Topic::unique());
    source.execute("CREATE TABLE part (id int PRIMARY KEY); INSERT INTO part VALUES (1)");
    topic.create(1, &[]);
    let mut running = Afterimage::replicate(source.url(), topic.url()).start();
    running.until("the first table", || topic.read_committed().len() == 1);
    source.execute("CREATE TABLE tool (id int PRIMARY KEY); INSERT INTO tool VALUES (2)");
    let has_tool = || topic.read_committed().iter().any(|it| it.text().contains("tool"));
    running.until("the second table", has_tool);
    running.stop().succeeds();
}

#[test]
fn consent_for_one_of_an_extracts_tables_is_none_for_the_next() {
    let (folder, topic) = (Folder::new(), Topic::unique());
    topic.create(1, &[]);
    topic.produce(0, &["earlier"]);
    folder.write("in/part.csv", "id\n1\n");
    folder.write("in/tool.csv", "id\n2\n");
    let pipeline = Afterimage::replicate(folder.path("in"), topic.url());
    pipeline.with(&["--reload", "part"]).refuses(&["old rows of tool"]);
}
