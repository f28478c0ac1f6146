//! What stands for a value that the source did not send.

pub const UNAVAILABLE: &str = "__debezium_unavailable_value";
pub const UNAVAILABLE_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
const UNAVAILABLE_HEX: &str = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565";

/// Whether the value is the placeholder, in the form that its column's type gives it.
#[inline]
pub fn is_unavailable(json: &str) -> bool {
    json.len() > UNAVAILABLE.len() && is_placeholder(json)
}

fn is_placeholder(json: &str) -> bool {
    match json.strip_prefix('[').and_then(|items| items.strip_suffix(']')) {
        Some(items) if items.contains(',') => {
            items.split(',').map(|item| item.trim().parse().ok()).eq(UNAVAILABLE.bytes().map(Some))
        }
        item => {
            let text = item.unwrap_or(json).trim().strip_prefix('"');
            let text = text.and_then(|text| text.strip_suffix('"'));
            matches!(text, Some(UNAVAILABLE | UNAVAILABLE_BASE64 | UNAVAILABLE_HEX))
        }
    }
}
