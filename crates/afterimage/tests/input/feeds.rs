//! The same two rows in each format, and the ways to apply them.

use afterimage_testbed::Topic;
use tempfile::TempDir;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, Outcome, SqliteFile, rows};

/// Makes the message that inserts a row into `ITEM`.
pub type Feed = fn(id: u32, name: &str) -> String;

pub const XML_FEEDS: &[Feed] = &[|id, name| whole(id, &[insert(id, name)]), connx];
pub const JSON_FEEDS: &[Feed] = &[debezium];

fn connx(id: u32, name: &str) -> String {
    format!(
        "<CONNXdocument version='1'><method>insert</method><tableName>ITEM</tableName><fields>\
         <field name='ID' value='{id}'/><field name='NAME' value='{name}'/></fields></CONNXdocument>"
    )
}

fn debezium(id: u32, name: &str) -> String {
    format!(r#"{{"after":{{"ID":{id},"NAME":"{name}"}},"source":{{"table":"ITEM"}},"op":"c"}}"#)
}

pub fn all_feeds() -> impl Iterator<Item = Feed> {
    XML_FEEDS.iter().chain(JSON_FEEDS).copied()
}

pub fn messages(feed: Feed) -> [String; 2] {
    [feed(1, "Zoë"), feed(2, "5 €")]
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

pub struct Desk {
    folder: TempDir,
    copy: SqliteFile,
}

impl Desk {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), copy: SqliteFile::new() }
    }

    pub fn file(&self, content: impl AsRef<[u8]>) -> Afterimage {
        let path = self.folder.path().join("feed");
        std::fs::write(&path, content).unwrap();
        self.reader(path.to_str().unwrap())
    }

    pub fn topic(&self, topic: &Topic, messages: &[impl AsRef<[u8]>]) -> Afterimage {
        topic.create(1, &[]);
        topic.produce(0, messages);
        self.reader(&topic.url())
    }

    fn reader(&self, source: &str) -> Afterimage {
        Afterimage::command(&["replicate", source, &self.copy.url(), "--key", "ITEM=ID"])
    }

    #[track_caller]
    pub fn assert_holds(&self, expected: &[&str], outcome: &Outcome) {
        let found = self.copy.rows("SELECT ID, NAME FROM ITEM ORDER BY ID");
        assert_eq!(found, rows(expected), "{}", outcome.stderr);
    }
}

/// The file gives the rows of [`messages`], and is then remembered.
#[track_caller]
pub fn assert_reads(content: impl AsRef<[u8]>) {
    println!("{}", content.as_ref().escape_ascii());
    let desk = Desk::new();
    let reader = desk.file(content);
    desk.assert_holds(&["1|Zoë", "2|5 €"], &reader.catch_up());
    reader.catch_up().says("nothing new");
}
