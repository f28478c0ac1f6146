//! Reads records as rows: from a file in `extract`, and from a broker's messages in `decoder`.

mod decoder;
mod diagnosis;
mod extract;
mod record;
mod text_file;
mod walk;

pub use decoder::CobolDecoder;
pub use extract::CobolExtract;
