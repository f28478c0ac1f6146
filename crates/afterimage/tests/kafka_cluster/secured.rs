//! Pipelines that reach the secured broker.

use afterimage_testbed::{SecuredKafkaServer, Topic, unique};

use crate::fixtures::{items, topic_with};
use crate::support::Afterimage;

pub fn server() -> &'static SecuredKafkaServer {
    SecuredKafkaServer::shared()
}

pub fn secure_url(topic: &Topic) -> String {
    format!("kafka://{}/{}", server().login().brokers, topic.name())
}

/// `end` is `source` or `target`.
pub fn over_tls(pipeline: &Afterimage, end: &str, mechanism: &str) -> Afterimage {
    pipeline
        .set(&format!("{end}.kafka.security.protocol=SASL_SSL"))
        .set(&format!("{end}.kafka.ssl.ca.location={}", server().login().ca_file.display()))
        .set(&format!("{end}.kafka.sasl.mechanism={mechanism}"))
}

pub fn with_password(pipeline: &Afterimage, end: &str, mechanism: &str) -> Afterimage {
    let login = server().login();
    over_tls(pipeline, end, mechanism)
        .set(&format!("{end}.kafka.sasl.username={}", login.user))
        .set(&format!("{end}.kafka.sasl.password={}", login.password))
}

/// A pipeline with no login yet, from two items on the shared broker to a topic that is missing. It
/// may do anything to its own topics, groups and transactions.
pub struct Writer {
    pub pipeline: Afterimage,
    pub source: Topic,
    pub target: Topic,
}

impl Writer {
    pub fn new(topic_prefix: &str, name_prefix: &str) -> Self {
        let (source, target) = (topic_with(&items(1..=2)), server().topic(&unique(topic_prefix)));
        let name = unique(name_prefix);
        let pipeline = Afterimage::replicate(source.url(), secure_url(&target)).named(&name);
        server().grant("TOPIC", target.name(), "ALL");
        server().grant("TOPIC", &format!("afterimage_checkpoint_{name}*"), "ALL");
        for resource in ["GROUP", "TRANSACTIONAL_ID"] {
            server().grant(resource, &format!("afterimage_{name}*"), "ALL");
        }
        Self { pipeline, source, target }
    }
}
