//! What is written to a topic and what is read back.

/// A message to produce. `None` is Kafka's null, which differs from empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

impl Message {
    /// A message without a key.
    pub fn new(value: impl AsRef<[u8]>) -> Self {
        Self { key: None, value: Some(value.as_ref().to_vec()) }
    }

    pub fn keyed(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().to_vec()), ..Self::new(value) }
    }
}

/// Whether messages are sent in a transaction, and how it ends.
#[derive(Clone, Copy, Debug)]
pub enum Delivery {
    Plain,
    Committed,
    Aborted,
    /// In a transaction that stays open until the broker times it out, after ten seconds or so.
    Open,
    /// In one that stays open until [`Topic::abort_open_transaction`](super::Topic) ends it.
    Hanging,
}

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    None,
    Gzip,
}

/// A message as Kafka's consumer returns it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    /// Milliseconds since the Unix epoch.
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

impl Record {
    /// The value, which must be UTF-8 and not null.
    #[track_caller]
    pub fn text(&self) -> &str {
        match self.value.as_deref().map(str::from_utf8) {
            Some(Ok(text)) => text,
            _ => panic!("the value is not text: {self:?}"),
        }
    }
}
