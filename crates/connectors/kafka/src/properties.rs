//! librdkafka's properties: our defaults, then the user's, then those that the guarantees rest on.

use std::collections::BTreeMap;
use std::num::NonZeroU8;
use std::str::FromStr;
use std::time::Duration;

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use crate::address::{Address, SCHEMA};
use crate::login;

const CHECKPOINT_TOPIC_PREFIX: &str = "afterimage_checkpoint_";

/// Kafka's own topics, and checkpoints.
pub(crate) fn is_reserved(topic: &str) -> bool {
    topic.starts_with("__") || topic.starts_with(CHECKPOINT_TOPIC_PREFIX)
}

const CHECKPOINT_TOPIC: Setting = Setting {
    key: "kafka.checkpoint_topic",
    kind: Kind::Text("TOPIC"),
    default: "",
    help: "The topic that holds a Kafka target's checkpoint; afterimage_checkpoint_NAME by default.",
};
pub(crate) const CHECKPOINT_REPLICAS: Setting = Setting {
    key: "kafka.checkpoint_replicas",
    kind: Kind::Count,
    default: "",
    help: "The replication factor of a Kafka target's checkpoint, parked and request topics; 3 by \
           default, or as many as the cluster allows.",
};
pub(crate) const MIX_TABLES: Setting = Setting {
    key: "kafka.mix_tables",
    kind: Kind::Switch,
    default: "false",
    help: "Accept that `*` in a Kafka target's topic gives several tables the same topic.",
};
const BOTH: Setting = Setting {
    key: "kafka",
    kind: Kind::Family,
    default: "",
    help: "Any librdkafka property, such as kafka.security.protocol=SASL_SSL.",
};
pub(crate) const SOURCE: Setting =
    Setting { key: "source.kafka", help: "The same, for the source's cluster alone.", ..BOTH };
pub(crate) const TARGET: Setting =
    Setting { key: "target.kafka", help: "The same, for the target's cluster alone.", ..BOTH };

pub const SETTINGS: &[Setting] =
    &[CHECKPOINT_TOPIC, CHECKPOINT_REPLICAS, MIX_TABLES, BOTH, SOURCE, TARGET];

const FIXED: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.partition.eof", "true"),
    // Any other choice would step over a purged log in silence.
    ("auto.offset.reset", "error"),
    ("allow.auto.create.topics", "false"),
];

const CONSUMER_DEFAULTS: &[(&str, &str)] = &[
    ("check.crcs", "true"),
    ("fetch.wait.max.ms", "50"),
    // These bound memory; a compressed fetch can grow twentyfold.
    ("queued.max.messages.kbytes", "8192"),
    ("max.partition.fetch.bytes", "262144"),
    ("fetch.queue.backoff.ms", "5"),
];

const MEMBER_DEFAULTS: &[(&str, &str)] = &[
    // The least that brokers allow by default. A killed process is waited for this long.
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "500"),
    // A running process keeps its partitions when another joins.
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("topic.metadata.refresh.interval.ms", "2000"),
    ("queued.min.messages", "1"),
    ("fetch.wait.max.ms", "50"),
];

const PRODUCER_DEFAULTS: &[(&str, &str)] = &[
    ("compression.codec", "lz4"),
    ("transaction.timeout.ms", "600000"),
    // Leaves it to each topic to say how large a message may be.
    ("message.max.bytes", "100000000"),
    // As Java's producer does, so that a key keeps its partition when we take over a topic.
    ("partitioner", "murmur2_random"),
    ("batch.size", "131072"),
    // The broker refuses a new transaction for an instant after each commit.
    ("retry.backoff.ms", "10"),
];

#[derive(Clone)]
pub(crate) struct Properties {
    given: BTreeMap<String, String>,
    pub transactional_id: String,
    pub checkpoint_topic: String,
    pub checkpoint_replicas: Option<i16>,
    pub may_mix_tables: bool,
    pub timeout: Duration,
    default_id: String,
    is_for_source: bool,
}

impl Properties {
    /// Named after the checkpoint's, so that one prefix in an ACL covers both.
    pub fn parked_topic(&self) -> String {
        format!("{}.parked", self.checkpoint_topic)
    }

    /// `side` is [`SOURCE`] or [`TARGET`].
    pub fn new(address: &Address, name: &str, settings: &Settings, side: &Setting) -> Result<Self> {
        let pairs = settings.family(&BOTH).into_iter().chain(settings.family(side));
        let mut given: BTreeMap<_, _> = pairs.map(|(k, v)| (k.to_owned(), v.to_owned())).collect();
        for (key, fixed) in FIXED.iter().chain([&("bootstrap.servers", address.brokers.as_str())]) {
            if given.insert((*key).to_owned(), (*fixed).to_owned()).is_some_and(|was| was != *fixed)
            {
                return Err(Error::usage(format!("kafka.{key} must stay {fixed}")).fix(
                    "leave it out; --from says where to start, and the URL names the brokers",
                ));
            }
        }
        let is_for_source = side.key == SOURCE.key;
        if is_for_source && address.topic.contains(SCHEMA) {
            return Err(Error::usage(format!("{SCHEMA} means nothing in a source's topic"))
                .fix("write * in its place"));
        }
        let default_id = format!("afterimage_{name}");
        let properties = Self {
            checkpoint_replicas: take::<NonZeroU8>(&mut given, &CHECKPOINT_REPLICAS)?
                .map(|count| count.get().into()),
            may_mix_tables: take(&mut given, &MIX_TABLES)?.unwrap_or(false),
            transactional_id: given
                .remove("transactional.id")
                .unwrap_or_else(|| default_id.clone()),
            checkpoint_topic: (given.remove("checkpoint_topic"))
                .unwrap_or_else(|| format!("{CHECKPOINT_TOPIC_PREFIX}{name}")),
            given,
            timeout: afterimage_engine::timeout(settings),
            default_id,
            is_for_source,
        };
        login::check(&properties).map(|()| properties)
    }

    /// A property that the user set.
    pub fn given(&self, key: &str) -> Option<&str> {
        self.given.get(key).map(String::as_str)
    }

    pub fn given_keys(&self) -> impl Iterator<Item = &str> {
        self.given.keys().map(String::as_str)
    }

    /// In lower case.
    pub fn security_protocol(&self) -> String {
        self.given("security.protocol").unwrap_or("plaintext").to_ascii_lowercase()
    }

    pub fn sasl_mechanism(&self) -> Option<&str> {
        self.given("sasl.mechanism").or(self.given("sasl.mechanisms"))
    }

    pub fn plain(&self) -> ClientConfig {
        self.with_defaults(&[])
    }

    /// Partitions are assigned by hand, and this group is never joined; librdkafka wants its id.
    pub fn consumer(&self) -> ClientConfig {
        let mut config =
            self.with_defaults(&[CONSUMER_DEFAULTS, &[("group.id", &self.default_id)]].concat());
        // The callbacks learn from these lines that a topic was made again. A target's consumer
        // is not polled, so there they would pile up.
        if self.is_for_source {
            config.set("debug", "metadata").set_log_level(RDKafkaLogLevel::Debug);
        }
        config
    }

    pub fn member(&self, role: &str) -> ClientConfig {
        let mut config = self.with_defaults(MEMBER_DEFAULTS);
        let group = self.given.get("group.id").unwrap_or(&self.default_id);
        config.set("group.id", format!("{group}.{role}"));
        if config.get("max.poll.interval.ms").is_none() {
            // The answer to a request to join is waited for this long.
            let session = config.get("session.timeout.ms").and_then(|it| it.parse().ok());
            let interval =
                (2 * self.timeout).as_millis().clamp(1, 300_000).max(session.unwrap_or(0));
            config.set("max.poll.interval.ms", interval.to_string());
        }
        config.set("auto.offset.reset", "latest").set("enable.partition.eof", "false");
        if self.is_for_source {
            config.set("topic.blacklist", format!("^__,^{CHECKPOINT_TOPIC_PREFIX}"));
        }
        config
    }

    pub fn producer(&self) -> ClientConfig {
        let mut config = self.with_defaults(PRODUCER_DEFAULTS);
        // librdkafka refuses a request that may outlast its transaction.
        let number = |key| config.get(key).and_then(|value| value.parse::<u64>().ok());
        let limits = number("socket.timeout.ms").zip(number("transaction.timeout.ms"));
        if let Some((request, transaction)) = limits {
            config
                .set("socket.timeout.ms", request.min(transaction.saturating_sub(100)).to_string());
        }
        config
    }

    /// A numeric property of the producer that has a default here.
    pub fn producer_number(&self, key: &str) -> u64 {
        self.producer().get(key).and_then(|value| value.parse().ok()).unwrap_or(u64::MAX)
    }

    fn with_defaults(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let milliseconds = |time: Duration| time.as_millis().min(300_000).to_string();
        config.set("client.id", "afterimage");
        config.set("socket.timeout.ms", milliseconds(2 * self.timeout));
        config.set("socket.connection.setup.timeout.ms", milliseconds(self.timeout));
        for (key, value) in defaults.iter().chain(&login::default(self)) {
            config.set(*key, *value);
        }
        for (key, value) in &self.given {
            // With two names for one property, librdkafka would take whichever it met last.
            let key = match key.as_str() {
                "compression.type" => "compression.codec",
                "fetch.message.max.bytes" => "max.partition.fetch.bytes",
                other => other,
            };
            config.set(key, value);
        }
        config
    }
}

/// Takes one of our own settings out of librdkafka's. It may have been given for one end alone.
fn take<T: FromStr>(given: &mut BTreeMap<String, String>, setting: &Setting) -> Result<Option<T>> {
    let parse = |text: String| {
        text.parse().map_err(|_| {
            Error::usage(format!("{} cannot be {text:?}", setting.key))
                .fix("docs/settings.md says what it takes")
        })
    };
    given.remove(setting.key.trim_start_matches("kafka.")).map(parse).transpose()
}
