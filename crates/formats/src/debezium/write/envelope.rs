//! The text around a change's images, and around a key.

use std::fmt::Write;
use std::sync::LazyLock;

use afterimage_model::Transaction;
use jiff::Timestamp;
use serde_json::json;

use super::field::{optional, required};
use super::layout::{Layout, Object};
use crate::json::push_string;

/// The schema's entries after those of `before` and `after`.
static OTHER_FIELDS: LazyLock<String> = LazyLock::new(|| {
    let strings = ["version", "connector", "name", "db", "schema", "table", "snapshot"];
    let mut source = strings.map(|name| required("string", name)).to_vec();
    source.push(required("int64", "ts_ms"));
    source.extend(["txId", "old_key"].map(|name| optional("string", name)));
    source.push(optional("boolean", "partial"));
    let source = json!({
        "type": "struct", "fields": source, "optional": false,
        "name": "afterimage.Source", "field": "source",
    });
    let transaction = json!({
        "type": "struct", "optional": true, "name": "event.block", "field": "transaction",
        "fields": [
            required("string", "id"),
            required("int64", "total_order"),
            required("int64", "data_collection_order"),
        ],
    });
    format!("{source},{},{},{transaction}", required("string", "op"), optional("int64", "ts_ms"))
});

pub struct Envelope<'a> {
    pub op: char,
    pub before: &'a Object,
    pub after: &'a Object,
    pub transaction: &'a Transaction,
    /// The change's number in its transaction and among its table's, if BEGIN and END are written.
    pub order: Option<[u64; 2]>,
    /// Ties the halves of a key change together where no header can, as in a file.
    pub old_key: Option<&'a str>,
    /// An update that cannot stand in for a missing row, even if it shows no placeholder.
    pub is_partial: bool,
}

impl Envelope<'_> {
    pub fn write(&self, out: &mut String, layout: &Layout) {
        let Self { op, before, after, transaction, .. } = self;
        out.clear();
        if layout.has_schemas {
            out.push_str(r#"{"schema":{"type":"struct","fields":["#);
            for (field, Object { fields, .. }) in [("before", before), ("after", after)] {
                let name = &layout.value_name;
                let _ = write!(
                    out,
                    r#"{{"type":"struct","fields":[{fields}],"optional":true,"name":{name},"field":"{field}"}},"#
                );
            }
            let (fields, name) = (&*OTHER_FIELDS, &layout.envelope_name);
            let _ = write!(out, r#"{fields}],"optional":false,"name":{name}}},"payload":"#);
        }
        let (mut digits, now) = (itoa::Buffer::new(), Timestamp::now());
        let committed = digits.format(transaction.committed_at.unwrap_or(now).as_millisecond());
        let snapshot = if transaction.bulk { "true" } else { "false" };
        out.extend([r#"{"before":"#, &before.payload, r#","after":"#, &after.payload]);
        out.extend([r#","source":{"#, &layout.source, r#","snapshot":""#, snapshot]);
        out.extend([r#"","ts_ms":"#, committed]);
        let id = transaction.id.as_deref();
        for (label, text) in [(r#","txId":"#, id), (r#","old_key":"#, self.old_key)] {
            if let Some(text) = text {
                out.push_str(label);
                push_string(out, text);
            }
        }
        if self.is_partial {
            out.push_str(r#","partial":true"#);
        }
        out.push_str(r#"},"op":""#);
        out.push(*op);
        out.extend([r#"","ts_ms":"#, digits.format(now.as_millisecond()), r#","transaction":"#]);
        match id.zip(self.order) {
            Some((id, [total, in_table])) => {
                out.push_str(r#"{"id":"#);
                push_string(out, id);
                let _ =
                    write!(out, r#","total_order":{total},"data_collection_order":{in_table}}}"#);
            }
            None => out.push_str("null"),
        }
        out.push_str(if layout.has_schemas { "}}" } else { "}" });
    }
}

pub fn write_key(out: &mut String, layout: &Layout, Object { payload, fields }: &Object) {
    if layout.has_schemas {
        let name = &layout.key_name;
        let _ = write!(
            out,
            r#"{{"schema":{{"type":"struct","fields":[{fields}],"optional":false,"name":{name}}},"payload":{payload}}}"#
        );
    } else {
        out.push_str(payload);
    }
}
