//! What stands for a value that the source did not send.

use std::sync::LazyLock;

use afterimage_model::{from_hex, in_hex};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use md5::{Digest, Md5};
use serde_json::json;

pub const UNAVAILABLE: &str = "__debezium_unavailable_value";
pub const UNAVAILABLE_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";

/// The placeholder in each form that a column's type gives it, as JSON with no white space.
pub struct Placeholder {
    forms: Vec<String>,
    shortest: usize,
    longest: usize,
}

impl Placeholder {
    pub fn usual() -> &'static Self {
        static USUAL: LazyLock<Placeholder> = LazyLock::new(|| Placeholder::new(UNAVAILABLE));
        &USUAL
    }

    pub fn new(setting: &str) -> Self {
        let bytes = bytes_of(setting);
        let text = &*String::from_utf8_lossy(&bytes);
        let mut forms = Vec::new();
        let (base64, for_urls) = (BASE64_STANDARD.encode(&bytes), BASE64_URL_SAFE.encode(&bytes));
        for string in [text, &base64, &for_urls, &in_hex(&bytes).to_lowercase()] {
            forms.extend([json!(string), json!([string])]);
        }
        let numbers = Vec::from_iter(bytes.iter().map(|byte| byte.cast_signed()));
        let hstore = json!({ text: text });
        forms.extend([
            json!([uuid_of(&bytes).to_string()]),
            json!(numbers),
            json!(hstore.to_string()),
            hstore,
        ]);
        let forms = Vec::from_iter(forms.iter().map(|form| form.to_string()));
        let lengths = || forms.iter().map(String::len);
        let (shortest, longest) = (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0));
        Self { forms, shortest, longest }
    }

    #[inline]
    pub fn matches(&self, json: &str) -> bool {
        json.len() >= self.shortest && self.is_any_form(json)
    }

    fn is_any_form(&self, json: &str) -> bool {
        /// How many times longer a value may be for having been pretty-printed.
        const INDENTATION: usize = 16;
        fn packed(json: &str) -> impl Iterator<Item = u8> {
            json.bytes().filter(|byte| !byte.is_ascii_whitespace())
        }
        if json.starts_with('"') {
            return self.forms.iter().any(|form| form == json);
        }
        json.len() <= self.longest * INDENTATION
            && self.forms.iter().any(|form| packed(form).eq(packed(json)))
    }
}

/// As Debezium's setting takes it: text, or `hex:` and the digits of bytes.
pub fn bytes_of(setting: &str) -> Vec<u8> {
    setting.strip_prefix("hex:").and_then(from_hex).unwrap_or(setting.into())
}

/// What stands for it in an array of UUIDs.
pub fn uuid_of(placeholder: &[u8]) -> uuid::Uuid {
    uuid::Builder::from_md5_bytes(Md5::digest(placeholder).into()).into_uuid()
}
