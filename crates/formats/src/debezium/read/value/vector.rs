//! Vectors, in the text form that pgvector and MySQL take.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::float;
use crate::json;

/// Kafka Connect writes a map whose keys are not strings as a list of pairs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sparse {
    dimensions: u32,
    vector: Vec<(u32, f64)>,
}

/// Such as `[1,2.5]`.
pub fn dense(json: &str) -> Option<String> {
    let mut text = String::from("[");
    json::try_each_item(json, |item| {
        text.push_str(if text.len() > 1 { "," } else { "" });
        text.push_str(&float(item.parse().ok()?));
        Some(())
    })?;
    Some(text + "]")
}

/// Such as `{1:1.5,3:2}/5`.
pub fn sparse(json: &str) -> Option<String> {
    let Sparse { dimensions, vector } = serde_json::from_str(json).ok()?;
    let mut text = String::from("{");
    for (index, number) in BTreeMap::from_iter(vector) {
        text.push_str(if text.len() > 1 { "," } else { "" });
        text.push_str(&format!("{index}:{}", float(number)));
    }
    Some(format!("{text}}}/{dimensions}"))
}
