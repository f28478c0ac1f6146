//! Parquet, which is written to a folder's files and not read.

mod column;
mod value;

use std::sync::Arc;

use afterimage_model::{Error, Result, Row, Table};
use afterimage_settings::{Kind, Setting, Settings, choices};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Field;

use self::column::ColumnBuffer;
use crate::format::{BrokerEncoder, Content, FileFraming, Format};
use crate::log_files::{LogEncoder, LogFormat};

/// About what the library keeps for each column of each row group, until its file ends.
const FOOTER_BYTES_OF_A_CHUNK: usize = 700;

choices! {
    enum Codec { Snappy = "snappy", Zstd = "zstd", Gzip = "gzip", None = "none" }
}

pub const COMPRESSION: Setting = Setting {
    key: "parquet.compression",
    kind: Kind::Choice(Codec::NAMES),
    default: "snappy",
    help: "How the pages of a Parquet file are compressed.",
};

pub const FORMAT: Format = Format {
    name: "parquet",
    settings: &[COMPRESSION],
    content: Content::Binary,
    recognises: None,
    framing: FileFraming::Records(|_, _| Err(unreadable())),
    decoder: |_, _| Err(unreadable()),
    encoder: |_, _| Err(needs_a_folder()),
    broker_encoder: BrokerEncoder::Same,
    folder_encoder: Some(|settings, _| Ok(Box::new(LogEncoder::new(Parquet::new(settings))))),
    file_ending: "parquet",
    reads_tombstones: false,
    why_keyless: Some("a Parquet row has no message key"),
};

fn unreadable() -> Error {
    Error::usage("Parquet is written, but not read").fix("convert the file to CSV")
}

fn needs_a_folder() -> Error {
    Error::usage("a Parquet file cannot be added to, so it is written only to a folder of files")
        .fix("name a target that ends in /, such as out/")
}

fn failed(error: ParquetError) -> Error {
    Error::new(format!("cannot write Parquet: {error}"))
}

struct Parquet {
    properties: Arc<WriterProperties>,
}

struct File {
    /// It writes to memory, which is emptied after each row group.
    writer: SerializedFileWriter<Vec<u8>>,
    columns: Vec<ColumnBuffer>,
}

impl Parquet {
    fn new(settings: &Settings) -> Self {
        let compression = match settings.choice(&COMPRESSION) {
            Codec::Snappy => Compression::SNAPPY,
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::None => Compression::UNCOMPRESSED,
        };
        // A column with few values keeps its dictionary, and any other soon gives it up. An index of
        // pages would have to stay in memory until the file ends.
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_dictionary_page_size_limit(64 * 1024)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        Self { properties: properties.build().into() }
    }
}

impl File {
    fn write_row_group(&mut self) -> Result<(), ParquetError> {
        if self.columns.iter().all(ColumnBuffer::is_empty) {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for column in &mut self.columns {
            let Some(mut writer) = group.next_column()? else { break };
            column.write_to(writer.untyped())?;
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl LogFormat for Parquet {
    const NAME: &str = FORMAT.name;
    type File = File;

    fn open(&mut self, table: &Table, _out: &mut Vec<u8>) -> Result<File> {
        let columns = Vec::from_iter(table.columns.iter().map(ColumnBuffer::new));
        let fields = columns.iter().map(|column| column.field().map(Arc::new));
        let schema = Field::group_type_builder("schema")
            .with_fields(fields.collect::<Result<_, _>>().map_err(failed)?);
        let schema = schema.build().map_err(failed)?.into();
        let writer = SerializedFileWriter::new(Vec::new(), schema, self.properties.clone());
        Ok(File { writer: writer.map_err(failed)?, columns })
    }

    fn write(&mut self, file: &mut File, row: &Row, _out: &mut Vec<u8>) -> Result<usize> {
        let mut held_bytes = 0;
        for (column, cell) in file.columns.iter_mut().zip(row.cells()) {
            column.push(cell)?;
            held_bytes += column.heap_bytes();
        }
        Ok(held_bytes)
    }

    fn spill(&mut self, file: &mut File, out: &mut Vec<u8>) -> Result<usize> {
        file.write_row_group().and_then(|()| Ok(file.writer.flush()?)).map_err(failed)?;
        out.append(&mut std::mem::take(file.writer.inner_mut()));
        Ok(file.columns.len() * FOOTER_BYTES_OF_A_CHUNK)
    }

    fn finish(&mut self, mut file: File, out: &mut Vec<u8>) -> Result<()> {
        file.write_row_group().map_err(failed)?;
        out.append(&mut file.writer.into_inner().map_err(failed)?);
        Ok(())
    }
}
