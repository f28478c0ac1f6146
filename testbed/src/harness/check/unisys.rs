//! Reads Unisys messages, the format that marks where each transaction ends.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node};
use serde_json::Value;

use super::replay::{Change, Transaction};

/// Joins the parts of split batches, each of which must be there once and in its place.
pub fn transactions<'a>(messages: impl Iterator<Item = &'a str>) -> Result<Vec<Transaction>> {
    let mut transactions: Vec<Transaction> = Vec::new();
    let (mut last_batch, mut is_open, mut last_transaction) = (0, false, None);
    for message in messages {
        let document = Document::parse(message)?;
        let batch: u64 = text(document.root(), "BatchId").context("no BatchId")?.parse()?;
        let kind = text(document.root(), "MessageType").context("no MessageType")?;
        let begins = matches!(kind, "WholeBatch" | "BeginBatch");
        ensure!(
            begins != is_open && batch == last_batch + u64::from(begins),
            "a {kind} of batch {batch} came after a message of batch {last_batch}"
        );
        (last_batch, is_open) = (batch, matches!(kind, "BeginBatch" | "BatchContent"));
        for node in elements(document.root(), "BatchUnit") {
            let id = text(node, "SourceTransactionId");
            let transaction = Some((batch, id.map(str::to_owned)));
            if transaction != last_transaction {
                transactions.push(Transaction { is_load: id.is_none(), changes: Vec::new() });
                last_transaction = transaction;
            }
            let changes = elements(node, "MessageUnit").map(change).collect::<Result<Vec<_>>>()?;
            transactions.last_mut().context("no transaction")?.changes.extend(changes);
        }
    }
    ensure!(!is_open, "batch {last_batch} has no end");
    Ok(transactions)
}

fn change(unit: Node) -> Result<Change> {
    let table = text(unit, "ClassifierName").context("no ClassifierName")?.to_owned();
    match text(unit, "TargetOperation").or(text(unit, "SourceOperation")) {
        Some("DeleteAll") => return Ok(Change { table, cells: None }),
        Some("Insert" | "Update") => {}
        other => bail!("the bank does no {other:?}"),
    }
    let mut cells = BTreeMap::new();
    for image in ["BeforeImage", "AfterImage"].into_iter().filter_map(|name| text(unit, name)) {
        for (column, value) in serde_json::from_str::<BTreeMap<String, Value>>(image)? {
            cells.insert(column, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    Ok(Change { table, cells: Some(cells) })
}

fn elements<'a>(parent: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.descendants().filter(move |node| node.has_tag_name(name))
}

fn text<'a>(parent: Node<'a, 'a>, name: &'a str) -> Option<&'a str> {
    elements(parent, name).next()?.text()
}
