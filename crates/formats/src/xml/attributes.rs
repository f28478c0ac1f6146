//! The attributes of a start tag.

use std::borrow::Cow;

use afterimage_model::{Error, Result};

use super::REPAIR;
use super::text::resolve_references;
use crate::names::excerpt;

/// Each name with its value, whose white space is kept as it is.
pub struct Attributes<'a>(pub(super) &'a str);

impl<'a> Iterator for Attributes<'a> {
    type Item = Result<(&'a str, Cow<'a, str>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let text = std::mem::take(&mut self.0).trim_ascii_start();
        if text.is_empty() {
            return None;
        }
        let Some((name, value, rest)) = split(text) else {
            return Some(Err(Error::new(format!("{} is no attribute", excerpt(text))).fix(REPAIR)));
        };
        self.0 = rest;
        Some(Ok((name, resolve_references(value))))
    }
}

fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = text.split_once('=')?;
    let rest = rest.trim_ascii_start();
    let quote = rest.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    let (value, rest) = rest[1..].split_once(quote)?;
    Some((name.trim_ascii_end(), value, rest))
}
