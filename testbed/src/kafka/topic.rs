//! One topic, of the shared broker or a private one.

use super::java_client::Request;
use super::{Compression, Delivery, Message, Record, kafka_brokers};
use crate::unique;

/// The name of a topic, which may not exist yet. Topics last until the services go down.
///
/// A method that changes the topic returns once other clients can see the change.
#[derive(Clone, Debug)]
pub struct Topic {
    name: String,
    private_brokers: Option<String>,
}

impl Topic {
    /// A name that no other test uses. Nothing is created.
    pub fn unique() -> Self {
        Self::named(unique("topic"))
    }

    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), private_brokers: None }
    }

    pub(super) fn on(brokers: String, name: &str) -> Self {
        Self { name: name.to_owned(), private_brokers: Some(brokers) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `kafka://BROKERS/NAME`.
    #[track_caller]
    pub fn url(&self) -> String {
        let brokers = self.private_brokers.clone().unwrap_or_else(kafka_brokers);
        format!("kafka://{brokers}/{}", self.name)
    }

    #[track_caller]
    pub fn create(&self, partitions: i32, configs: &[(&str, &str)]) {
        self.request("create").text(partitions).pairs(configs).send();
    }

    /// Creates it with one partition on these brokers, of which the first leads.
    #[track_caller]
    pub fn create_on(&self, brokers: &[usize]) {
        brokers.iter().fold(self.request("create-on"), Request::text).send();
    }

    /// Raises the number of partitions to `count`.
    #[track_caller]
    pub fn grow(&self, count: i32) {
        self.request("grow").text(count).send();
    }

    /// The brokers that hold partition 0.
    #[track_caller]
    pub fn replicas(&self) -> Vec<usize> {
        self.request("replicas").send().into_iter().map(|mut row| row.parsed()).collect()
    }

    /// Waits until all the replicas of partition 0 are in sync, and makes this one its leader.
    #[track_caller]
    pub fn move_leader(&self, broker: usize) {
        self.request("move-leader").text(broker).send();
    }

    /// Makes a replica of partition 0 its leader though it is not in sync.
    #[track_caller]
    pub fn elect_unclean_leader(&self) {
        self.request("elect-unclean").send();
    }

    #[track_caller]
    pub fn delete(&self) {
        self.request("delete").send();
    }

    #[track_caller]
    pub fn exists(&self) -> bool {
        let topics = Request::new("list").to(self.private_brokers.clone()).send();
        topics.into_iter().any(|mut row| row.parsed::<String>() == self.name)
    }

    /// How many partitions the topic has.
    #[track_caller]
    pub fn partitions(&self) -> i32 {
        self.request("partitions").ask()
    }

    /// The value in force, whether set on the topic or inherited.
    #[track_caller]
    pub fn config(&self, name: &str) -> String {
        self.request("config").text(name).ask()
    }

    /// Sets one config. Spell `value` as Kafka reports it: `compact,delete`, without a space.
    #[track_caller]
    pub fn set_config(&self, name: &str, value: &str) {
        self.request("set-config").text(name).text(value).send();
    }

    /// Moves the start of `partition` to `offset`, as retention would.
    #[track_caller]
    pub fn delete_records_before(&self, partition: i32, offset: i64) {
        self.request("delete-records").text(partition).text(offset).send();
    }

    /// Appends `values` without keys, transaction or compression, and returns their offsets.
    #[track_caller]
    pub fn produce(&self, partition: i32, values: &[impl AsRef<[u8]>]) -> Vec<i64> {
        let messages: Vec<_> = values.iter().map(Message::new).collect();
        self.produce_with(partition, &messages, Delivery::Plain, Compression::None)
    }

    /// Appends `messages` and returns their offsets. Aborted messages reach the log too.
    #[track_caller]
    pub fn produce_with(
        &self,
        partition: i32,
        messages: &[Message],
        delivery: Delivery,
        compression: Compression,
    ) -> Vec<i64> {
        let delivery = match delivery {
            Delivery::Plain => "plain",
            Delivery::Committed => "commit",
            Delivery::Aborted => "abort",
            Delivery::Open => "open",
            Delivery::Hanging => "hang",
        };
        let codec = match compression {
            Compression::None => "none",
            Compression::Gzip => "gzip",
        };
        let mut request = self.request("produce").text(partition).text(delivery).text(codec);
        for Message { key, value } in messages {
            request = request.bytes(key.as_deref()).bytes(value.as_deref());
        }
        request.send().into_iter().map(|mut row| row.parsed()).collect()
    }

    /// Appends a value with this timestamp, in milliseconds since 1970.
    #[track_caller]
    pub fn produce_at(&self, partition: i32, timestamp: i64, value: impl AsRef<[u8]>) {
        let request = self.request("produce-at").text(partition).text(timestamp);
        request.bytes(Some(value.as_ref())).send();
    }

    /// Ends the open transaction of partition 0, as `kafka-transactions.sh abort` does.
    #[track_caller]
    pub fn abort_open_transaction(&self) {
        self.request("abort-open").send();
    }

    /// Every record that a `read_committed` consumer can see now, by partition and then offset.
    /// A partition ends at its oldest open transaction. Panics if the topic does not exist.
    #[track_caller]
    pub fn read_committed(&self) -> Vec<Record> {
        self.read("read_committed")
    }

    /// Every record, those of aborted and open transactions included.
    #[track_caller]
    pub fn read_uncommitted(&self) -> Vec<Record> {
        self.read("read_uncommitted")
    }

    #[track_caller]
    fn read(&self, isolation: &str) -> Vec<Record> {
        let rows = self.request("read").text(isolation).send().into_iter();
        let mut records: Vec<_> = rows
            .map(|mut row| Record {
                partition: row.parsed(),
                offset: row.parsed(),
                timestamp: row.parsed(),
                key: row.bytes(),
                value: row.bytes(),
            })
            .collect();
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    fn request(&self, command: &'static str) -> Request {
        Request::new(command).to(self.private_brokers.clone()).text(&self.name)
    }
}
