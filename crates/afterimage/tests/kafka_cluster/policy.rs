//! A cluster with a policy for new topics.

use crate::fixtures::{check_says, published};
use crate::secured::{Writer, server, with_password};

#[test]
fn the_pipelines_topics_get_the_least_segment_that_the_policy_allows() {
    let Writer { pipeline, target, .. } = Writer::new("orders", "test");
    let pipeline = with_password(&pipeline, "target", "PLAIN").with(&["--on-error", "park"]);
    let checkpoint = format!("afterimage_checkpoint_{}", pipeline.name);
    check_says(&pipeline, 0, &["no problems"]);
    assert!(!target.exists() && !server().topic(&checkpoint).exists());
    pipeline.catch_up();
    assert_eq!(published(&target), [1, 2]);
    for topic in [format!("{checkpoint}.parked"), checkpoint].map(|name| server().topic(&name)) {
        assert_eq!(topic.config("segment.bytes"), "52428800");
        assert_eq!(topic.config("cleanup.policy"), "compact");
    }
}

#[test]
fn a_refused_topic_comes_with_the_brokers_reason() {
    for (topic, name) in [("forbidden", "test"), ("orders", "forbidden")] {
        let pipeline = with_password(&Writer::new(topic, name).pipeline, "target", "PLAIN");
        let phrases = ["cannot create", "forbidden_", "ask the platform team for this name"];
        check_says(&pipeline, 1, &phrases);
        pipeline.refuses(&phrases);
    }
}

#[test]
fn where_the_reason_cannot_be_fetched_the_remedy_is_a_command_that_prints_it() {
    let Writer { pipeline, target, .. } = Writer::new("forbidden", "test");
    let command = format!("--create --topic {} --partitions 1", target.name());
    with_password(&pipeline, "target", "SCRAM-SHA-256").refuses(&["Policy violation", &command]);
}
