//! Tells which files are extracts, and chooses the reader of each.

use std::sync::Arc;

use afterimage_model::extract::{ExtractFile, ExtractReader};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::Schemas;
use crate::format::{FORMATS, FileFraming, Format};
use crate::settings::FROM_FORMAT;

/// Whether the file of this name holds rows, and not messages.
pub fn is_extract(settings: &Settings, file_name: &str) -> bool {
    let format = format_of(settings, file_name).ok().flatten();
    format.is_some_and(|it| matches!(it.framing, FileFraming::Extract { .. }))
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
    let is_named = |format: &&Format| matches!(format.framing, FileFraming::Extract { endings, .. } if endings.contains(&ending));
    Ok(Format::of_source(settings)?.or_else(|| FORMATS.iter().find(is_named)))
}
