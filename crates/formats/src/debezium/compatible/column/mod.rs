//! One column as a field of Debezium's: its schema, and the value for each cell.

mod default;
mod encoding;
mod geometry;
mod literal;
mod substitute;
mod temporal;
mod types;
mod value;

use afterimage_model::{Cell, Table, matches_wildcard};

use super::connect::{Datum, Schema};
use super::loss::Loss;
use super::settings::Modes;
use encoding::{DecimalForm, Encoding};
use value::Conversion;

const MISFIT: Loss = Loss::new(
    "sends null or zero for a value that its type cannot hold, such as the date 0000-00-00",
    "mend the value at the source",
);
const WHOLE_ROWS: &str = "REPLICA IDENTITY FULL has the log carry it";
const NO_PLACEHOLDER: Loss =
    Loss::new("sends null or zero for a large value that an update left alone", WHOLE_ROWS);
const LIKE_PLACEHOLDER: Loss = Loss::new(
    "sends a value that consumers will take for its placeholder",
    "choose another debezium.placeholder",
);

pub struct Field {
    /// The column's, in its table.
    pub position: usize,
    pub schema: Schema,
    encoding: Encoding,
    is_varying: bool,
    /// What stands for a column of an old row that the log leaves out.
    invented: Datum<'static>,
    placeholder: Option<Datum<'static>>,
}

/// The image that a cell is part of.
#[derive(Clone, Copy, PartialEq)]
pub enum Image {
    Loaded,
    Inserted,
    /// The new row of an update, in which an absent cell keeps its value.
    Updated,
    Old,
}

impl Field {
    /// `None` for a column that Debezium leaves out.
    pub fn new(table: &Table, position: usize, modes: &Modes) -> Option<Self> {
        let column = &table.columns[position];
        let system = table.declaration.get().map(|it| it.system);
        // A rule may have given the column another type.
        let declared = system.zip(column.declaration.get().filter(|it| it.ty == column.ty));
        let is_listed =
            |it: &String| matches_wildcard(it, &format!("{}.{}", table.name.table, column.name));
        let encoding = match declared {
            Some((_, it))
                if (&*it.type_name, it.length) == ("tinyint", Some(1))
                    && modes.booleans.iter().any(is_listed) =>
            {
                Encoding::Boolean
            }
            Some((system, declared)) => types::of_declared(system, declared, modes)?,
            None => types::of_type(column.ty, modes),
        };
        let is_required = declared.map_or(table.key.contains(&position), |(_, it)| it.is_required)
            && !matches!(encoding, Encoding::BitStrings(_));
        let default = declared.and_then(|(system, it)| default::of(system, it, &encoding));
        let zero = || match encoding {
            Encoding::Decimal(DecimalForm::String) => {
                Some(Datum::text(column.ty.canonical("0").ok()?.into_owned()))
            }
            _ => substitute::zero(&encoding),
        };
        let invented = default.clone().or_else(|| zero().filter(|_| is_required));
        let is_optional =
            !is_required || matches!(encoding, Encoding::Geometry(it) if it.is_always_optional());
        Some(Self {
            position,
            schema: Schema { is_optional, default, ..encoding.schema() },
            is_varying: declared.is_some_and(|(_, it)| it.type_name == "varbit"),
            invented: invented.unwrap_or(Datum::Null),
            placeholder: substitute::placeholder(&encoding, &modes.placeholder),
            encoding,
        })
    }

    pub fn has_placeholder(&self) -> bool {
        self.placeholder.is_some()
    }

    /// Makes room for a NULL that is older than the column's NOT NULL.
    pub fn loosen(&mut self) {
        self.schema.is_optional = true;
    }

    /// It is null only if the schema is optional, or the cell is NULL.
    pub fn datum<'a>(&self, cell: Cell<'a>, image: Image) -> (Datum<'a>, Option<Loss>) {
        let is_loaded = image == Image::Loaded;
        let mut conversion = Conversion { is_loaded, is_varying: self.is_varying, loss: None };
        let datum = match (cell, &self.placeholder) {
            (Cell::Null, _) => return (Datum::Null, None),
            (Cell::Absent, _) if image != Image::Updated => return (self.invented.clone(), None),
            (Cell::Absent, Some(placeholder)) => return (placeholder.clone(), None),
            (Cell::Absent, None) => conversion.replace(NO_PLACEHOLDER, Datum::Null),
            (Cell::Value(text), placeholder) => match conversion.convert(&self.encoding, text) {
                Some(datum) if Some(&datum) == placeholder.as_ref() => {
                    conversion.replace(LIKE_PLACEHOLDER, datum)
                }
                Some(datum) => datum,
                None => conversion.replace(MISFIT, Datum::Null),
            },
        };
        let is_refused = datum == Datum::Null && !self.schema.is_optional;
        (if is_refused { self.invented.clone() } else { datum }, conversion.loss)
    }
}
