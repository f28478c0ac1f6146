//! Tells which files are extracts, and chooses the reader of each.

use std::sync::Arc;

use afterimage_model::extract::{ExtractFile, ExtractReader};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::Schemas;
use crate::format::{Content, FORMATS, FileFraming, Format};
use crate::settings::FROM_FORMAT;

/// Whether a file holds rows, and not messages. Messages may be in a file of any name, so `start` is
/// asked for the first bytes of one that only its name makes an extract.
pub fn is_extract(settings: &Settings, file_name: &str, start: &dyn Fn() -> Vec<u8>) -> bool {
    let format = format_of(settings, file_name).ok().flatten();
    format.is_some_and(|it| matches!(it.framing, FileFraming::Extract { .. }))
        && (settings.is_given(&FROM_FORMAT) || !starts_with_message(&start()))
}

fn starts_with_message(start: &[u8]) -> bool {
    start.starts_with(b"{\"") || Format::recognise(Content::Text, start.into()).is_some()
}

pub fn extract_reader(
    settings: &Settings,
    schemas: &Schemas,
    file: Arc<dyn ExtractFile>,
) -> Result<Box<dyn ExtractReader>> {
    match format_of(settings, file.name())?.map(|format| &format.framing) {
        Some(FileFraming::Extract { reader, .. }) => reader(settings, schemas, file),
        _ => Err(Error::usage(format!(
            "{} lies among extracts, and is not named as one",
            file.name()
        ))
        .fix(format!("move it, or pass {} if it is one", FROM_FORMAT.label()))),
    }
}

fn format_of(settings: &Settings, file_name: &str) -> Result<Option<&'static Format>> {
    let name = file_name.to_lowercase();
    let ending = name.rsplit('.').find(|ending| !matches!(*ending, "gz" | "zst"));
    let ending = ending.filter(|_| name.contains('.')).unwrap_or_default();
    let is_named = |format: &&Format| match format.framing {
        FileFraming::Extract { endings, .. } => endings.contains(&ending),
        _ => false,
    };
    Ok(Format::of_source(settings)?.or_else(|| FORMATS.iter().find(is_named)))
}
