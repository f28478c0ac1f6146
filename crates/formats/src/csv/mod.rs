//! The `csv` format.

use afterimage_model::Error;

use crate::format::{Content, FileFraming, Format};

pub const FORMAT: Format = Format {
    name: "csv",
    settings: &[],
    content: Content::Text,
    recognises: None,
    framing: FileFraming::Extract {
        endings: &["csv", "tsv"],
        reader: |_, _, _| Err(Error::usage("not built yet")),
    },
    decoder: |_, _| Err(Error::usage("not built yet")),
    encoder: |_, _| Err(Error::usage("not built yet")),
    registry_encoder: None,
    reads_tombstones: false,
    why_keyless: None,
};
