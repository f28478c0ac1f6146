//! Makes the rows of one image, as the shape that has learned it lays them out.

use afterimage_model::{Cell, Result, Row};

use super::Side;
use super::datum::Datum;
use super::rows::ImageRows;
use super::shape::{STEP_END, Shape};
use crate::nested::names::fold;
use crate::nested::settings::Nesting;

/// Where the catalog has the columns of one of a shape's tables.
pub struct Positions {
    pub columns: Vec<usize>,
    pub key: Vec<usize>,
}

pub fn flatten(
    shape: &Shape,
    positions: &[Positions],
    nesting: Nesting,
    (image, side): (&Datum, Side),
) -> Result<ImageRows> {
    let (rows, is_met) = (ImageRows::new(shape.tables.len() - 1), vec![false; shape.tables.len()]);
    let mut walk = Walk { shape, positions, nesting, side, rows, is_met, indexes: Vec::new() };
    walk.rows.record = walk.row(0, image)?;
    for (array, table) in shape.tables.iter().skip(1).enumerate() {
        if table.parent == Some(0) && !walk.is_met[array + 1] {
            walk.rows.mark_unknown(array);
        }
    }
    Ok(walk.rows)
}

struct Walk<'a> {
    shape: &'a Shape,
    positions: &'a [Positions],
    nesting: Nesting,
    side: Side,
    rows: ImageRows,
    /// For each table, whether the image has said what is in its array.
    is_met: Vec<bool>,
    /// Of the occurrence at hand in each enclosing array.
    indexes: Vec<usize>,
}

impl Walk<'_> {
    fn row(&mut self, table: usize, datum: &Datum) -> Result<Row> {
        let (mut row, key) = (Row::default(), &self.positions[table].key);
        for (&column, index) in key[key.len() - self.indexes.len()..].iter().zip(&self.indexes) {
            row.set(column, Cell::Value(itoa::Buffer::new().format(*index)));
        }
        self.visit(table, &mut String::new(), datum, &mut row)?;
        Ok(row)
    }

    fn visit(
        &mut self,
        table: usize,
        path: &mut String,
        datum: &Datum,
        row: &mut Row,
    ) -> Result<()> {
        let (shape, outer) = (&self.shape.tables[table], path.len());
        let place = shape.places.get(path).copied().unwrap_or_default();
        let is_json = place.column.is_some_and(|column| shape.columns[column].is_json);
        if let (Datum::Object(members), false) = (datum, is_json) {
            if let Some(column) = place.column {
                row.set(self.positions[table].columns[column], Cell::Null);
            }
            self.empty(place.table, datum);
            for (name, value) in members {
                path.extend([fold(name), STEP_END.into()]);
                self.visit(table, path, value, row)?;
                path.truncate(outer);
            }
            return Ok(());
        }
        // The value takes the place of whatever else the member has held.
        for (_, place) in shape.within(path) {
            if let Some(column) = place.column {
                row.set(self.positions[table].columns[column], Cell::Null);
            }
            self.empty(place.table, datum);
        }
        match (datum, self.nesting, place.table) {
            (Datum::Array(items), Nesting::Tables, Some(array)) if !is_json => {
                for (index, item) in (1..).zip(items) {
                    self.indexes.push(index);
                    let row = self.row(array, item)?;
                    self.rows.push(array - 1, row)?;
                    self.indexes.pop();
                }
            }
            (Datum::Array(items), Nesting::Columns, _) if !is_json => {
                for (number, item) in (1..).zip(items) {
                    path.push_str(&format!("{number}{STEP_END}"));
                    self.visit(table, path, item, row)?;
                    path.truncate(outer);
                }
            }
            _ => {
                if let (Some(column), Some(text)) = (place.column, datum.text()) {
                    row.set(self.positions[table].columns[column], Cell::Value(&text));
                }
            }
        }
        Ok(())
    }

    /// A before image may have nulls for what it leaves out, as Avro must.
    fn empty(&mut self, array: Option<usize>, datum: &Datum) {
        if let Some(array) = array {
            self.is_met[array] |= self.side == Side::After || *datum != Datum::Null;
        }
    }
}
