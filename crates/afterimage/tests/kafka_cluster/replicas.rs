//! The replicas of a pipeline's own topics, where the cluster's default is one.

use std::fs;

use afterimage_testbed::{KafkaCluster, Topic};
use tempfile::TempDir;

use crate::fixtures::{check_says, items, published};
use crate::support::Afterimage;

/// A pipeline from a file of two items to a topic on both brokers.
fn from_file(cluster: &KafkaCluster, name: &str, folder: &TempDir) -> (Afterimage, Topic) {
    let (file, target) = (folder.path().join(name), cluster.topic(name));
    fs::write(&file, items(1..=2).join("\n") + "\n").unwrap();
    target.create_on(&[1, 2]);
    (Afterimage::replicate(file, target.url()).named(name), target)
}

#[test]
fn the_checkpoint_is_on_every_broker_and_outlives_one_unless_it_was_made_otherwise() {
    let (mut cluster, folder) = (KafkaCluster::start(2), TempDir::new().unwrap());
    let own = |name: &str| cluster.topic(&format!("afterimage_checkpoint_{name}"));

    let (by_hand, _) = from_file(&cluster, "by_hand", &folder);
    own("by_hand").create(1, &[("cleanup.policy", "compact")]);
    let warning = "afterimage_checkpoint_by_hand has 1 of the 2 replicas";
    check_says(&by_hand, 0, &[warning, "kafka-reassign-partitions.sh"]);
    by_hand.catch_up().says(warning);

    let (chosen, target) = from_file(&cluster, "chosen", &folder);
    let too_many = chosen.set("kafka.checkpoint_replicas=3");
    check_says(&too_many, 1, &["replication factor of 3"]);
    too_many.refuses(&["replication factor of 3", "kafka.checkpoint_replicas is 3"]);
    let chosen = chosen.set("kafka.checkpoint_replicas=1");
    assert!(!chosen.catch_up().stderr.contains("warning"));
    assert_eq!(own("chosen").replicas().len(), 1);
    target.set_config("unclean.leader.election.enable", "true");
    own("chosen").set_config("min.insync.replicas", "2");
    check_says(&chosen, 0, &["chosen allows unclean elections", "min.insync.replicas=2 and"]);

    let (usual, target) = from_file(&cluster, "usual", &folder);
    assert!(!usual.with(&["--on-error", "park"]).catch_up().stderr.contains("warning"));
    assert_eq!(own("usual.parked").replicas().len(), 2);
    let first = own("usual").replicas()[0];
    for topic in [own("usual"), target.clone(), cluster.topic("__transaction_state")] {
        topic.move_leader(first);
    }
    cluster.stop(first);
    usual.catch_up().says("resuming");
    assert_eq!(published(&target), [1, 2]);
}
