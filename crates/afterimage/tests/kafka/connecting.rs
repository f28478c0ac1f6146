//! Logins, properties, and a broker that cannot be reached.

use afterimage_testbed::{SecureKafka, Topic, free_port};

use crate::fixtures::{items, landed, published, reader_of, topic_with};
use crate::support::{Afterimage, SqliteFile};

fn secure_url(topic: &Topic) -> String {
    format!("kafka://{}/{}", SecureKafka::shared().brokers, topic.name())
}

/// Logs in, without trusting the broker's authority yet.
fn logged_in(pipeline: &Afterimage, family: &str, mechanism: &str, password: &str) -> Afterimage {
    pipeline
        .set(&format!("{family}.security.protocol=SASL_SSL"))
        .set(&format!("{family}.sasl.mechanism={mechanism}"))
        .set(&format!("{family}.sasl.username={}", SecureKafka::shared().user))
        .set(&format!("{family}.sasl.password={password}"))
}

fn trusting(pipeline: &Afterimage) -> Afterimage {
    pipeline.set(&format!("kafka.ssl.ca.location={}", SecureKafka::shared().ca_file.display()))
}

#[test]
fn each_end_has_its_own_login() {
    let password = SecureKafka::shared().password;
    let (first, second, third) = (topic_with(&items(1..=2)), Topic::unique(), Topic::unique());
    let inward = Afterimage::replicate(first.url(), secure_url(&second));
    trusting(&logged_in(&inward, "target.kafka", "SCRAM-SHA-256", &password)).catch_up();
    let outward = Afterimage::replicate(secure_url(&second), third.url());
    trusting(&logged_in(&outward, "source.kafka", "PLAIN", &password)).catch_up();
    assert_eq!(published(&third), [1, 2]);
}

#[test]
fn a_wrong_password_is_final_and_is_not_shown() {
    let (topic, copy) = (topic_with(&items(1..=2)), SqliteFile::new());
    let reader = trusting(&Afterimage::replicate(secure_url(&topic), copy.url()));
    for mechanism in ["SCRAM-SHA-256", "PLAIN"] {
        let outcome = logged_in(&reader, "kafka", mechanism, "open-sesame").run();
        assert!(!outcome.fails_with(&["kafka.sasl.password"]).stderr.contains("open-sesame"));
    }
    logged_in(&reader, "kafka", "PLAIN", &SecureKafka::shared().password).catch_up();
    assert_eq!(landed(&copy), [1, 2]);
}

#[test]
fn an_untrusted_certificate_is_refused() {
    let copy = SqliteFile::new();
    let reader = Afterimage::replicate(secure_url(&Topic::unique()), copy.url());
    let reader = logged_in(&reader, "kafka", "PLAIN", &SecureKafka::shared().password);
    reader.run().fails_with(&["certificate", "kafka.ssl.ca.location"]);
}

#[test]
fn plain_text_to_a_secure_listener_names_the_protocol() {
    let copy = SqliteFile::new();
    let reader = Afterimage::replicate(secure_url(&Topic::unique()), copy.url());
    reader.run().fails_with(&["kafka.security.protocol"]);
}

#[test]
fn a_broker_that_is_down_is_named_at_either_end() {
    let (down, copy) = (format!("kafka://127.0.0.1:{}/orders", free_port()), SqliteFile::new());
    for (source, target) in [(down.clone(), copy.url()), (Topic::unique().url(), down.clone())] {
        let outcome = Afterimage::replicate(source, target).run();
        outcome.fails_with(&[&down, "refused", "start the broker"]);
    }
}

#[test]
fn one_broker_that_answers_is_enough() {
    let (source, target) = (topic_with(&items(1..=2)), Topic::unique());
    let also_down = format!("//127.0.0.1:{},127.0.0.1:{},", free_port(), free_port());
    let [from, to] = [&source, &target].map(|topic| topic.url().replace("//", &also_down));
    Afterimage::replicate(from, to).catch_up();
    assert_eq!(published(&target), [1, 2]);
}

#[test]
fn oauth_without_a_token_endpoint_is_wrong_usage() {
    let (reader, _copy) = reader_of(&Topic::unique());
    let reader = reader.set("kafka.security.protocol=SASL_SSL");
    let outcome = reader.set("kafka.sasl.mechanism=OAUTHBEARER").run();
    outcome.shows_wrong_usage(&["kafka.sasl.oauthbearer.token.endpoint.url"]);
}

#[test]
fn an_unknown_property_is_named_without_its_value() {
    let (reader, _copy) = reader_of(&Topic::unique());
    let outcome = reader.set("kafka.sasl.pasword=open-sesame").run();
    assert!(!outcome.shows_wrong_usage(&["kafka.sasl.pasword"]).stderr.contains("open-sesame"));
}

#[test]
fn a_property_that_a_guarantee_rests_on_cannot_be_changed() {
    let (reader, _copy) = reader_of(&Topic::unique());
    let outcome = reader.set("kafka.isolation.level=read_uncommitted").run();
    outcome.shows_wrong_usage(&["kafka.isolation.level must stay read_committed"]);
}
