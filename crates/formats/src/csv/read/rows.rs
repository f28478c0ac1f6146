//! Turns records into a table's rows.

use std::sync::Arc;

use afterimage_model::{Change, Error, ErrorKind, Operation, Result, Table, TableName, Type};
use afterimage_settings::Settings;
use jiff::Timestamp;

use super::columns::header_fix;
use super::record::Record;
use super::table::FileTable;
use super::value::{self, Clues, Conventions};
use crate::catalog::{Catalog, Image};
use crate::csv::settings::{DELIMITER, DecimalMark, FOOTER_ROWS};
use crate::names::excerpt;

pub struct RowMaker {
    catalog: Catalog,
    table: Arc<Table>,
    delimiter: u8,
    /// What the settings say of the file's conventions.
    given: Conventions,
    /// `None` for a field that the header gives no name.
    fields: Vec<Option<Field>>,
}

pub struct Field {
    /// Its position in the table.
    column: usize,
    /// What its text must spell. It is text where a cleaning rule reads the value.
    pub ty: Type,
    /// Whether a cleaning rule may yet make sense of a value that we cannot.
    pub is_cleaned: bool,
}

impl RowMaker {
    /// `names` has the column of each field.
    pub fn new(
        settings: &Settings,
        table: &FileTable,
        names: &[String],
        delimiter: u8,
    ) -> Result<Self> {
        let (name, schemas) = (&table.name, table.schemas_for(names)?);
        let mut catalog = Catalog::new(settings, &schemas)?;
        let known = catalog.table(&name.schema, &name.table)?;
        let (mut fields, mut nulls) = (Vec::new(), Image::default());
        for column_name in names {
            if column_name.is_empty() {
                fields.push(None);
                continue;
            }
            let column = known.member(column_name, None)?;
            let stated = known.stated(column);
            let cleaner = schemas.cleaning.as_ref().map(|it| it.cleaner(name, stated));
            let is_cleaned = cleaner.transpose()?.flatten().is_some();
            fields.push(Some(Field { column, ty: stated.ty, is_cleaned }));
            nulls.put(column, None);
        }
        // The catalog settles a table's key and definition when it sees a row.
        let images = [Image::default(), nulls];
        let table = known.change(Operation::Insert, images, &[], Timestamp::now)?.table;
        Ok(Self { catalog, table, delimiter, given: Conventions::given(settings), fields })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn fields(&self) -> &[Option<Field>] {
        &self.fields
    }

    /// How many fields there are up to the last one that has a name.
    pub fn named_width(&self) -> usize {
        self.fields.iter().rposition(Option::is_some).map_or(0, |last| last + 1)
    }

    /// Refuses a header that lacks a column of the key.
    pub fn check_key(&self) -> Result<()> {
        let Table { name, columns, key, .. } = &*self.table;
        let is_absent =
            |&&column: &&usize| self.fields.iter().flatten().all(|it| it.column != column);
        let Some(&column) = key.iter().find(is_absent) else { return Ok(()) };
        let column = &columns[column].name;
        Err(Error::new(format!("the header lacks {column}, of the key of {name}"))
            .fix(format!("add the column or correct its name, or {}", header_fix())))
    }

    /// The first value in a field that has no name, with that field's position.
    pub fn stray_value<'a>(&self, record: &'a Record) -> Option<(usize, &'a str)> {
        let unnamed =
            (0..record.width()).filter(|&at| !matches!(self.fields.get(at), Some(Some(_))));
        unnamed.filter_map(|at| Some((at, record.cell(at)?))).find(|(_, it)| !it.trim().is_empty())
    }

    pub fn column_name(&self, field: &Field) -> &str {
        &self.table.columns[field.column].name
    }

    /// The conventions of one field, from the settings, else its own values, else `of_file`.
    pub fn settle(
        &self,
        field: &Field,
        clues: &Clues,
        of_file: Conventions,
    ) -> Result<Conventions> {
        // `1.250` is how a clean file spells a fraction. It is in doubt where semicolons hint at
        // decimal commas, and in a column of whole numbers.
        let is_clean = self.delimiter != b';' && !value::holds_whole_numbers(field.ty);
        let presumed = (is_clean && !clues.has_doubtful_comma()).then_some(DecimalMark::Point);
        let fallback = of_file.or(Conventions { decimal_mark: presumed, date_order: None });
        clues.settle(self.given, fallback, self.column_name(field))
    }

    /// Whether a field's `1.500` is taken for a fraction with nothing to show that it is one.
    /// Commas between the fields would, since a spreadsheet with decimal commas does not write them.
    pub fn presumes_point(&self, clues: &Clues) -> bool {
        let has_commas = self.delimiter == b',' && self.fields.len() > 1;
        !has_commas && self.given.decimal_mark.is_none() && clues.has_only_doubtful_numbers()
    }

    /// `conventions` has an entry for each field that the record must have. Every error is of the
    /// kind `Rejected`.
    pub fn insert(&mut self, record: &Record, conventions: &[Conventions]) -> Result<Change> {
        self.convert(record, conventions).map_err(|error| error.with_kind(ErrorKind::Rejected))
    }

    fn convert(&mut self, record: &Record, conventions: &[Conventions]) -> Result<Change> {
        self.check_shape(record, conventions.len())?;
        let mut image = Image::default();
        for (position, (field, &conventions)) in self.fields.iter().zip(conventions).enumerate() {
            let Some(Field { column, ty, is_cleaned }) = *field else { continue };
            let in_column =
                |it: Error| it.at(format_args!("column {}", self.table.columns[column].name));
            let text = record.cell(position).filter(|text| !value::is_null(ty, text));
            let respelled = text.map(|it| value::respell(ty, it, self.given.or(conventions)));
            let respelled = respelled.transpose().map_err(in_column)?;
            if let Some(text) = respelled.as_deref().filter(|_| !is_cleaned) {
                value::check_known_damage(ty, text).map_err(in_column)?;
            } else if respelled.is_none() && self.table.key.contains(&column) {
                let error = Error::new("it is empty, and is in the table's key");
                return Err(in_column(error.fix("fill it in, or choose another key with --key")));
            }
            image.put(column, respelled);
        }
        let TableName { schema, table } = &self.table.name;
        let known = self.catalog.table(schema, table)?;
        let change =
            known.change(Operation::Insert, [Image::default(), image], &[], Timestamp::now);
        let mut change = change.map_err(|error| {
            error.fix(
                "correct the value or the column's type, or add a [[clean]] rule such as null_if",
            )
        })?;
        known.fill_defaults(&mut change.after);
        Ok(Change { whole_row: true, ..change })
    }

    fn check_shape(&self, record: &Record, expected: usize) -> Result<()> {
        let width = record.width();
        if width == expected && self.stray_value(record).is_none() {
            return Ok(());
        }
        let expected = if width == expected { self.named_width() } else { expected };
        let fix = if width < expected {
            format!("complete the row; if it is a footer, set {}", FOOTER_ROWS.key)
        } else {
            let delimiter = char::from(self.delimiter);
            format!(
                "put quotes around a value that holds {delimiter:?}, or check {}",
                DELIMITER.key
            )
        };
        let (row, noun) =
            (excerpt(&record.source_text()), if width == 1 { "field" } else { "fields" });
        Err(Error::new(format!("the row has {width} {noun} instead of {expected}: {row}")).fix(fix))
    }
}
