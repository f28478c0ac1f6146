//! What the tests of nested records share.

use serde_json::{Value, json};

use crate::support::{Afterimage, Folder};

pub const ORDER: &str = "
       01  ORDER-REC.
           05  ORDER-KEY.
               10  BRANCH        PIC X(4).
               10  ORDER-NO      PIC 9(3).
           05  BILL-TO.
               10  CITY          PIC X(6).
           05  SHIP-TO.
               10  CITY          PIC X(6).
           05  FILLER            PIC X.
           05  LINE-COUNT        PIC 9.
           05  ORDER-LINE OCCURS 0 TO 3 DEPENDING ON LINE-COUNT.
               10  PRICE         PIC 9(2)V99.
               10  TAG           PIC X(2) OCCURS 2.
";

/// An image of `ORDER`, with a line for each price.
pub fn order(number: u32, prices: &[f64]) -> Value {
    let lines = prices.iter().map(|price| json!({"price": price, "tag": ["a", "bb"]}));
    json!({
        "order-key": {"branch": "N", "Order_No": number},
        "bill_to": {"city": "Oslo"},
        "SHIP-TO": {"CITY": "Bergen"},
        "line_count": prices.len(),
        "order_line": Vec::from_iter(lines),
    })
}

/// A record of the description `alias`. Its place in the log is made from its content.
pub fn record(alias: &str, operation: &str, before: Value, after: Value) -> Value {
    json!({
        "object_name": "SHOP", "alias": alias, "change_op": operation, "uow": "0A", "seq": 1,
        "after_image": after, "before_image": before,
    })
}

pub fn insert(alias: &str, after: Value) -> Value {
    record(alias, "I", Value::Null, after)
}

pub fn delete(alias: &str, before: Value) -> Value {
    record(alias, "D", before, Value::Null)
}

/// A file of records that grows.
pub struct Feed {
    pub folder: Folder,
}

impl Feed {
    pub fn new() -> Self {
        Self { folder: Folder::new() }
    }

    pub fn add(&self, records: &[Value]) {
        self.folder.append("feed.json", &Vec::from_iter(records.iter().map(Value::to_string)));
    }

    pub fn to(&self, target: &str) -> Afterimage {
        crate::fixtures::reader(&self.folder.path("feed.json"), target)
    }

    /// The options that read `ORDER`.
    pub fn with_orders(&self, command: &Afterimage) -> Afterimage {
        let copybook = self.folder.write("ORDER.cpy", ORDER);
        command.with(&["--schema", &copybook, "--key", "order-rec=order-key"])
    }
}

/// The options for `cobol` records that are lines of text. `flag` says at which end they are.
pub fn as_text_records(command: &Afterimage, flag: &str) -> Afterimage {
    command.with(&[flag, "cobol"]).set("cobol.code_page=ascii").set("cobol.records=lines")
}

pub const DBD: &str = "         DBD   NAME=BANK,ACCESS=HIDAM
         SEGM  NAME=CUST,PARENT=0,BYTES=6
         FIELD NAME=(CUSTKEY,SEQ,U),BYTES=3,START=1
         SEGM  NAME=ACCT,PARENT=CUST,BYTES=4
         FIELD NAME=(ACCTKEY,SEQ,U),BYTES=2,START=1
         SEGM  NAME=POSTING,PARENT=ACCT,BYTES=4
         FIELD NAME=(POSTKEY,SEQ,U),BYTES=2,START=3
         SEGM  NAME=NOTE,PARENT=CUST,BYTES=4
         DBDGEN
         END
";

pub const SEGMENTS: &str = "
       01  CUST.
           05  ID          PIC X(3).
           05  NAME        PIC X(3).
       01  ACCOUNT-SEG.
           05  ID          PIC 9(2).
           05  CARD        PIC X OCCURS 2.
       01  POSTING.
           05  AMOUNT      PIC 9(2).
           05  POSTING-NO  PIC 9(2).
       01  NOTE.
           05  WORDS       PIC X(4).
";

pub fn with_bank(feed: &Feed, command: &Afterimage) -> Afterimage {
    let (dbd, copybook) =
        (feed.folder.write("BANK.dbd", DBD), feed.folder.write("BANK.cpy", SEGMENTS));
    command.with(&["--schema", &dbd, "--schema", &copybook]).set("cobol.segment=ACCT=ACCOUNT-SEG")
}

pub fn under(member: &str, keys: Value, mut record: Value) -> Value {
    record[member] = keys;
    record
}

/// Two customers with an account and a posting each, whose ancestors' keys are spelled in several ways.
pub fn customers() -> Vec<Value> {
    let account = || insert("ACCT", json!({"id": 1, "card": ["a", "b"]}));
    let posting = || insert("POSTING", json!({"amount": 5, "posting_no": 1}));
    vec![
        insert("CUST", json!({"id": "A", "name": "Ada"})),
        under("parent_keys", json!({"CUST_ID": "A"}), account()),
        under("parentKeys", json!({"cust": {"id": "A"}, "acct": {"id": 1}}), posting()),
        insert("CUST", json!({"id": "B", "name": "Bo"})),
        under("keys", json!({"id": "B"}), account()),
        under("ancestor_keys", json!([{"CUSTKEY": "B"}, {"ACCTKEY": "01"}]), posting()),
    ]
}
