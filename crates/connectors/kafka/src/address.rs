//! `kafka://HOST:PORT[,…]/TOPIC`. A list of brokers is no URL, so it goes to librdkafka as it is.

use std::fmt::{self, Display};

use afterimage_model::{Error, Result, matches_wildcard};

/// In a target's topic, it stands for the table's schema.
pub(crate) const SCHEMA: &str = "{schema}";

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub brokers: String,
    /// May hold `*`, and a target's may hold [`SCHEMA`].
    pub topic: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        if url.contains('@') {
            return Err(Error::usage("a Kafka URL takes no user or password")
                .fix("set kafka.sasl.username and kafka.sasl.password"));
        }
        let rest = url.strip_prefix("kafka://").unwrap_or(url);
        let is_topic = |topic: &str| {
            topic.replace(SCHEMA, "*").chars().all(|c| c == '*' || is_topic_character(c))
        };
        match rest.split_once('/') {
            Some((brokers, topic))
                if !brokers.is_empty() && !topic.is_empty() && is_topic(topic) =>
            {
                Ok(Self { brokers: brokers.to_owned(), topic: topic.to_owned() })
            }
            _ => Err(Error::usage("cannot read the Kafka URL").fix(
                "write kafka://HOST:PORT/TOPIC, with letters, digits and . _ - * in the topic",
            )),
        }
    }

    /// Whether reading here would read what is written to `url`.
    pub fn covers(&self, url: &str) -> bool {
        let topic = url.strip_prefix(&format!("kafka://{}/", self.brokers));
        topic.is_some_and(|topic| matches_wildcard(&self.topic, topic))
    }
}

/// Whether a target's topic depends on the table.
pub(crate) fn is_pattern(topic: &str) -> bool {
    topic.contains('*') || topic.contains(SCHEMA)
}

/// What a target's topics have in common: the `shop` of `shop.{schema}.*`, `shop.public.*` or `shop.*`.
pub(crate) fn prefix_of(topic: &str) -> Option<&str> {
    let start = match (topic.split_once(SCHEMA), topic.split_once(".*")) {
        (Some((start, _)), _) => start,
        (None, Some((start, _))) => start.rsplit_once('.').map_or(start, |(prefix, _)| prefix),
        (None, None) => topic.split('*').next()?,
    };
    Some(start.trim_end_matches('.')).filter(|prefix| !prefix.is_empty())
}

pub(crate) fn is_topic_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.brokers, self.topic)
    }
}
