//! Target datastores, and how the command line's TARGET overrides their address.

use afterimage_model::{Address, MessageKey, Topic};

use super::{Description, Script};
use crate::diagnostic::Checked;
use crate::names::Name;
use crate::syntax::tree::{Datastore, DatastoreKind};

pub(crate) struct Destination {
    /// Empty for the one that stands in when a script declares none.
    pub name: Name,
    pub url: Option<KafkaUrl>,
    /// Each change becomes a new row.
    pub only_inserts: bool,
}

/// `kafka://[BROKERS]/TOPIC[/key | /root_key | /PARTITION | /]`
#[derive(Clone)]
pub(crate) struct KafkaUrl {
    pub brokers: String,
    pub topic: String,
    partition: Option<i32>,
    pub key: MessageKey,
    /// Whether a segment's message has the key of its root, which keeps a hierarchy in one partition.
    pub has_root_key: bool,
}

pub const URL_FORM: &str = "write kafka://[HOST:PORT]/TOPIC, with letters, digits and . _ - * in \
                            the topic, and then perhaps /key, /root_key, a partition's /NUMBER or /";

impl KafkaUrl {
    pub fn parse(url: &str) -> Option<Self> {
        let (brokers, path) = after_scheme(url)?.split_once('/')?;
        let (topic, ending) = path.split_once('/').unwrap_or((path, "key"));
        let (partition, key) = match ending {
            "" => (None, MessageKey::None),
            _ if ["key", "root_key"].iter().any(|it| it.eq_ignore_ascii_case(ending)) => {
                (None, MessageKey::Usual)
            }
            _ => (Some(ending.parse::<u16>().ok()?.into()), MessageKey::Usual),
        };
        let is_topic = !topic.is_empty() && topic.chars().all(|it| it == '*' || is_plain(it));
        let has_root_key = ending.eq_ignore_ascii_case("root_key");
        is_topic.then(|| Self {
            brokers: brokers.into(),
            topic: topic.into(),
            partition,
            key,
            has_root_key,
        })
    }

    pub fn topic_for(&self, description: Option<&Description>) -> Topic {
        let name = match description {
            Some(it) => self.topic.replace('*', &it.stem().replace(|it| !is_plain(it), "_")),
            None => self.topic.clone(),
        };
        Topic { name, partition: self.partition }
    }
}

impl Script {
    /// Points `address` at `url`. The subject is named after the topic, as Confluent's clients do.
    pub(crate) fn direct(
        &self,
        address: &mut Address,
        url: &KafkaUrl,
        description: Option<&Description>,
    ) {
        let topic = url.topic_for(description);
        if self.has_own_subjects && description.is_none_or(|it| it.subject.is_none()) {
            address.subject = Some(format!("{}-value", topic.name).into());
        }
        (address.topic, address.key) = (Some(topic.into()), url.key.clone());
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '_' | '-')
}

fn after_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    scheme.eq_ignore_ascii_case("kafka").then_some(rest)
}

/// `target` is as in [`Script::load`](super::Script::load). `brokers` serve where no URL has any.
pub(super) fn resolve(
    stores: &[&Datastore],
    target: &mut Option<String>,
    brokers: Option<&str>,
) -> Checked<Vec<Destination>> {
    let Some(first) = stores.first() else {
        let name = Name { text: String::new(), span: Default::default() };
        return Ok(vec![Destination { name, url: None, only_inserts: false }]);
    };
    let mut destinations = Vec::new();
    for store in stores {
        let Datastore { url, kind, name, .. } = store;
        let unreadable = || url.span.error("cannot read this Kafka URL", URL_FORM);
        let parsed =
            after_scheme(&url.text).map(|_| KafkaUrl::parse(&url.text).ok_or_else(unreadable));
        let only_inserts = store.is_for_insert
            && matches!(kind, DatastoreKind::Relational | DatastoreKind::Delimited);
        destinations.push(Destination {
            name: name.clone(),
            url: parsed.transpose()?,
            only_inserts,
        });
        let place = |at: usize| {
            destinations[at]
                .url
                .as_ref()
                .map_or(stores[at].url.text.clone(), |it| it.brokers.clone())
        };
        let is_apart = target.is_none() && place(0) != place(destinations.len() - 1);
        if *kind != first.kind || is_apart {
            return Err(name.span.error(
                format!("{} has another format or address than {}", name.text, first.name.text),
                "one pipeline commits to one cluster, file or database: run one for each",
            ));
        }
    }
    match (target.as_deref(), destinations[0].url.clone()) {
        (None, None)
            if first.kind == DatastoreKind::Relational && !first.url.text.contains(':') => {}
        (None, None) => *target = Some(first.url.text.clone()),
        (Some(given), _) if after_scheme(given).is_none() => {}
        (Some(_), None) => {}
        (given, Some(own)) => {
            let given = given.and_then(after_scheme).unwrap_or_default();
            *target = Some(override_urls(&mut destinations, first, own, given, brokers)?);
        }
    }
    Ok(destinations)
}

/// `given` is `[BROKERS][/TOPIC]`.
fn override_urls(
    destinations: &mut [Destination],
    first: &Datastore,
    own: KafkaUrl,
    given: &str,
    fallback: Option<&str>,
) -> Checked<String> {
    let (brokers, topic) = given.split_once('/').unwrap_or((given, ""));
    let choices = [brokers, &own.brokers, fallback.unwrap_or_default()];
    let brokers = choices.into_iter().find(|it| !it.is_empty()).ok_or_else(|| {
        let fix =
            "give kafka://HOST:PORT as TARGET, or bootstrap.servers in sqdata_kafka_producer.conf";
        first.url.span.error("this names no broker", fix)
    })?;
    if topic.is_empty() {
        return Ok(format!("kafka://{brokers}/{}", own.topic));
    }
    for Destination { name, url, .. } in destinations {
        if url.as_ref().is_none_or(|url| url.topic != own.topic) {
            let message = "TARGET names one topic, and the script has several";
            return Err(name.span.error(message, "give only kafka://HOST:PORT as TARGET"));
        }
        url.iter_mut().for_each(|url| topic.clone_into(&mut url.topic));
    }
    Ok(format!("kafka://{brokers}/{topic}"))
}
