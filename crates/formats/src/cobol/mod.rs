//! The `cobol` format.

use afterimage_model::Error;

use crate::format::{Content, FileFraming, Format};

pub const FORMAT: Format = Format {
    name: "cobol",
    settings: &[],
    content: Content::Binary,
    recognises: None,
    framing: FileFraming::Extract {
        endings: &[],
        reader: |_, _, _| Err(Error::usage("not built yet")),
    },
    decoder: |_, _| Err(Error::usage("not built yet")),
    encoder: |_, _| Err(Error::usage("not built yet")),
    registry_encoder: None,
    reads_tombstones: false,
    why_keyless: None,
};
