//! When a folder's files are rolled, and how they are compressed.

use std::io::{self, Write};

use afterimage_settings::{Kind, Setting, choices};

pub(crate) const SETTINGS: &[Setting] = &[ROLL_SECONDS, ROLL_BYTES, COMPRESSION];

pub(super) const ROLL_SECONDS: Setting = Setting {
    key: "folder.roll_seconds",
    kind: Kind::Count,
    default: "60",
    help: "A folder's files are finished and committed when they are this old.",
};

pub(super) const ROLL_BYTES: Setting = Setting {
    key: "folder.roll_bytes",
    kind: Kind::Count,
    default: "134217728",
    help: "Or sooner, at the end of a transaction, when one of them has reached this size.",
};

pub const COMPRESSION: Setting = Setting {
    key: "folder.compression",
    kind: Kind::Choice(Compression::NAMES),
    default: "none",
    help: "How a folder's files of CSV or messages are compressed.",
};

choices! {
    pub(super) enum Compression { None = "none", Gzip = "gzip", Zstd = "zstd" }
}

impl Compression {
    pub fn ending(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    /// Both kinds of file may be several streams, one after another. So no compressor has to be kept
    /// for each open file.
    pub fn write(self, bytes: &[u8], mut to: impl Write) -> io::Result<()> {
        match self {
            Self::None => to.write_all(bytes),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(to, flate2::Compression::fast());
                encoder.write_all(bytes)?;
                encoder.finish().map(drop)
            }
            Self::Zstd => to.write_all(&zstd::bulk::compress(bytes, 0)?),
        }
    }
}
