//! A CSV file, which is opened once for each pass over it.

use std::path::Path;
use std::sync::Arc;

use afterimage_model::Result;
use afterimage_model::extract::ExtractFile;
use afterimage_settings::Settings;
use encoding_rs::Encoding;

use super::records::{Dialect, Records};
use super::text::{self, Text};
use crate::MAX_MESSAGE_BYTES;

pub struct CsvFile {
    file: Arc<dyn ExtractFile>,
    encoding: &'static Encoding,
    size_limit: usize,
}

impl CsvFile {
    pub fn new(file: Arc<dyn ExtractFile>, settings: &Settings) -> Result<Self> {
        let (encoding, size_limit) =
            (text::encoding(settings)?, settings.count(&MAX_MESSAGE_BYTES));
        Ok(Self { file, encoding, size_limit })
    }

    pub fn name(&self) -> &str {
        self.file.name()
    }

    /// Its name with no folder and no ending: `custs` for `in/custs.csv.gz`. Standard input has none.
    pub fn stem(&self) -> Option<&str> {
        let name = Path::new(self.name()).file_name()?.to_str()?;
        let name = without_ending(name, &["gz", "zst"]);
        Some(without_ending(name, &["csv", "tsv", "psv", "txt", "dat"]))
            .filter(|stem| !stem.is_empty() && self.name() != "standard input")
    }

    pub fn is_named_tsv(&self) -> bool {
        let name = without_ending(self.name(), &["gz", "zst"]);
        without_ending(name, &["tsv"]) != name
    }

    pub fn text(&self) -> Result<Text> {
        Ok(Text::new(self.file.open()?, self.encoding.new_decoder()))
    }

    pub fn records(&self, dialect: Dialect, first_line: u64) -> Result<Records> {
        let mut records = Records::new(self.text()?, dialect, self.size_limit);
        records.skip_to(first_line).map(|()| records)
    }
}

fn without_ending<'a>(name: &'a str, endings: &[&str]) -> &'a str {
    match name.rsplit_once('.') {
        Some((stem, ending)) if endings.iter().any(|it| it.eq_ignore_ascii_case(ending)) => stem,
        _ => name,
    }
}
