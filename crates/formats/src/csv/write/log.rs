//! CSV in a folder, where each file is a part of one table's log.

use afterimage_model::{Result, Row, Stamp, Storage, Table};
use afterimage_settings::Settings;

use super::row::{RowWriter, Style};
use super::tally::FormulaTally;
use crate::csv::settings::{BYTE_ORDER_MARK, HEADER, OPERATION_COLUMN};
use crate::log_files::LogFormat;

pub struct CsvLog {
    style: Style,
    has_byte_order_mark: bool,
    has_header: bool,
    operation_column: String,
    formulas: FormulaTally,
}

impl CsvLog {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            style: Style::new(settings)?,
            has_byte_order_mark: settings.switch(&BYTE_ORDER_MARK),
            has_header: settings.switch(&HEADER),
            operation_column: settings.text(&OPERATION_COLUMN).to_owned(),
            formulas: FormulaTally::default(),
        })
    }
}

impl LogFormat for CsvLog {
    const NAME: &str = crate::csv::FORMAT.name;
    type File = RowWriter;

    fn name_stamps(&self, storage: &mut Storage) {
        let mut names = storage.mode.stamps().iter().zip(&mut storage.stamp_names);
        let operation = names.find(|(stamp, _)| **stamp == Stamp::Operation);
        if let Some((_, name)) = operation.filter(|_| !self.operation_column.is_empty()) {
            name.clone_from(&self.operation_column);
        }
    }

    fn open(&mut self, table: &Table, out: &mut Vec<u8>) -> Result<RowWriter> {
        if self.has_byte_order_mark {
            out.extend("\u{feff}".as_bytes());
        }
        if self.has_header {
            out.extend(self.style.header(table.columns.iter().map(|column| &*column.name)));
        }
        Ok(RowWriter::new(self.style, table))
    }

    fn write(&mut self, file: &mut RowWriter, row: &Row, out: &mut Vec<u8>) -> Result<usize> {
        file.write(row, out);
        Ok(0)
    }

    fn finish(&mut self, mut file: RowWriter, _out: &mut Vec<u8>) -> Result<()> {
        self.formulas.add(file.take_escaped_formulas());
        Ok(())
    }
}
