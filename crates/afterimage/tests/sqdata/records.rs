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
