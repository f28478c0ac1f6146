//! How a table's rows are stored, so that a change to its definition rewrites none of them.
//!
//! Each column that the table has ever had owns a *slot*, and a stored row has a cell for each slot
//! that there was when it was written. A dropped column's slot is never used again.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{Address, Alteration, Cell, Change, Row, Table, Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The latest definition.
    pub table: Arc<Table>,
    slots: Vec<Slot>,
    /// The slot of each of the table's columns.
    positions: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Slot {
    /// `None` once the column is dropped.
    name: Option<String>,
    ty: Type,
    /// The rows from before the column hold NULL there. Any other default was never sent.
    begins_null: bool,
    /// Older rows may spell a number with another scale.
    is_rescaled: bool,
}

/// A row as it was last sent.
#[derive(Clone)]
pub struct SentRow {
    /// By slot.
    pub cells: Row,
    /// It is known to have no column but these.
    pub is_whole: bool,
    /// More than one only in a table with no key.
    pub copies: u64,
    pub address: Option<Arc<Address>>,
}

#[derive(Serialize, Deserialize)]
struct Encoded<'a> {
    is_whole: bool,
    copies: u64,
    /// As JSON, which tolerates new members.
    address: Option<String>,
    #[serde(borrow)]
    cells: Vec<EncodedCell<'a>>,
}

#[derive(Serialize, Deserialize)]
enum EncodedCell<'a> {
    Absent,
    Null,
    Value(&'a str),
}

impl Layout {
    pub fn new(table: &Arc<Table>) -> Self {
        Self { table: table.clone(), slots: Vec::new(), positions: Vec::new() }.adopt(table, None)
    }

    /// For a definition that may name only some of the columns, as a feed's does.
    pub fn extended(&self, table: &Arc<Table>) -> Self {
        self.clone().adopt(table, None)
    }

    /// For a definition that names every column.
    pub fn redefined(&self, table: &Arc<Table>) -> Self {
        let mut layout = self.clone();
        for slot in &mut layout.slots {
            slot.name.take_if(|name| table.column(name).is_none());
        }
        layout.adopt(table, None)
    }

    /// A renamed column gets a new slot, since consumers have no values under its new name.
    pub fn altered(&self, alteration: &Alteration) -> Self {
        let mut layout = self.clone();
        for slot in &mut layout.slots {
            let stays =
                |name: &str| alteration.kept().any(|(was, is)| was.name == name && is.name == name);
            slot.name.take_if(|name| !stays(name));
        }
        layout.adopt(&alteration.new, Some(&alteration.filling))
    }

    /// A column keeps the slot of its name, unless its type no longer holds the values there.
    fn adopt(mut self, table: &Arc<Table>, filling: Option<&Row>) -> Self {
        self.positions.clear();
        for (at, column) in table.columns.iter().enumerate() {
            let named = self.slots.iter().position(|it| it.name.as_ref() == Some(&column.name));
            if let Some(position) = named {
                let slot = &mut self.slots[position];
                if slot.ty.fits_in(column.ty) || is_inferred_anew(slot.ty, column.ty) {
                    slot.is_rescaled |= scale(slot.ty) != scale(column.ty);
                    slot.ty = column.ty;
                    self.positions.push(position);
                    continue;
                }
                slot.name = None;
            }
            let begins_null = named.is_none() && filling.is_some_and(|it| it.get(at) == Cell::Null);
            let name = Some(column.name.clone());
            self.positions.push(self.slots.len());
            self.slots.push(Slot { name, ty: column.ty, begins_null, is_rescaled: false });
        }
        Self { table: table.clone(), ..self }
    }

    /// Whether a row has the same stored key under both.
    pub fn finds_rows_as(&self, other: &Self) -> bool {
        let identity = |layout: &Self| {
            let slots = layout.identifying().map(|column| layout.positions[column]);
            Vec::from_iter(slots.map(|slot| (slot, scale(layout.slots[slot].ty))))
        };
        self.is_keyed() == other.is_keyed() && identity(self) == identity(other)
    }

    pub fn is_keyed(&self) -> bool {
        !self.table.key.is_empty()
    }

    /// The columns that tell rows apart: the key, or else all.
    fn identifying(&self) -> impl Iterator<Item = usize> {
        let all = 0..if self.is_keyed() { 0 } else { self.positions.len() };
        self.table.key.iter().copied().chain(all)
    }

    /// What the store files a row under, unless a cell of that is absent. A script can send one
    /// row to several places, and each then has an entry.
    pub fn key<'a>(&self, change: &Change, cell: impl Fn(usize) -> Cell<'a>) -> Option<Vec<u8>> {
        let cells = self.identifying().map(|at| Some(cell(at)).filter(|it| !it.is_absent()));
        let values = cells.map(|cell| cell.map(Cell::value)).collect::<Option<Vec<_>>>()?;
        let place = change.address().map(|it| (&it.topic, &it.alias));
        let place = place.filter(|(topic, alias)| topic.is_some() || alias.is_some());
        let place = place.map(|(topic, alias)| {
            (topic.as_deref().map(|it| (&it.name, it.partition)), alias.as_deref())
        });
        let key = encode(&(place, values));
        Some(if self.is_keyed() { key } else { blake3::hash(&key).as_bytes().to_vec() })
    }

    /// The row's cells in the table's columns.
    pub fn columns_of(&self, row: &SentRow) -> Row {
        let mut columns = Row::with_capacity(self.positions.len(), row.cells.text().len());
        for &position in &self.positions {
            let slot = &self.slots[position];
            match row.cells.get(position) {
                Cell::Absent if slot.begins_null && position >= row.cells.cells().len() => {
                    columns.push(Cell::Null);
                }
                Cell::Value(text) if slot.is_rescaled => {
                    columns.push(Cell::Value(&slot.ty.canonical(text).unwrap_or(Cow::from(text))));
                }
                cell => columns.push(cell),
            }
        }
        columns
    }

    /// The row that a change leaves. It keeps from `old` the slots that the definition lacks.
    pub fn sent_row(&self, change: &Change, columns: &Row, old: Option<&SentRow>) -> SentRow {
        let kept = |(position, slot): (usize, &Slot)| match (&slot.name, old) {
            (Some(_), Some(old)) => old.cells.get(position),
            _ => Cell::Absent,
        };
        let mut cells = Vec::from_iter(self.slots.iter().enumerate().map(kept));
        for (column, &position) in self.positions.iter().enumerate() {
            cells[position] = columns.get(column);
        }
        SentRow {
            cells: cells.into_iter().collect(),
            is_whole: change.whole_row || old.is_some_and(|old| old.is_whole),
            copies: 1,
            address: change.envelope.address.clone(),
        }
    }

    pub fn has_every_column(&self, columns: &Row) -> bool {
        let named = self.slots.iter().filter(|slot| slot.name.is_some()).count();
        named == self.positions.len() && (0..named).all(|at| !columns.get(at).is_absent())
    }
}

/// A feed with no schema has its types from its values, which keep their text when a type changes.
pub fn is_inferred_anew(old: Type, new: Type) -> bool {
    let is_inferred =
        |ty| matches!(ty, Type::Untyped | Type::BigInt | Type::Double | Type::Boolean);
    match (old, new) {
        (Type::Untyped, other) | (other, Type::Untyped) => is_inferred(other),
        _ => (old, new) == (Type::BigInt, Type::Double),
    }
}

/// The digits after the point that a number of this type is padded to.
fn scale(ty: Type) -> u16 {
    if let Type::Decimal(Some(digits)) = ty { digits.scale } else { 0 }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every sequence has a length, and memory takes any write")
}

impl SentRow {
    pub fn with_copies(&self, copies: u64) -> Self {
        Self { copies, ..self.clone() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let address = self.address.as_ref().map(afterimage_engine::to_json);
        let Self { is_whole, copies, .. } = *self;
        encode(&Encoded { is_whole, copies, address, cells: encoded(&self.cells) })
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let Encoded { is_whole, copies, address, cells } = postcard::from_bytes(bytes).ok()?;
        let address = address.map(|text| serde_json::from_str(&text)).transpose().ok()?;
        Some(Self { cells: decoded(cells), is_whole, copies, address })
    }
}

/// A row with only a number beside it.
pub fn encode_cells(number: u64, row: &Row) -> Vec<u8> {
    encode(&(number, encoded(row)))
}

pub fn decode_cells(bytes: &[u8]) -> Option<(u64, Row)> {
    postcard::from_bytes(bytes).ok().map(|(number, cells)| (number, decoded(cells)))
}

fn encoded(row: &Row) -> Vec<EncodedCell<'_>> {
    let cells = row.cells().map(|cell| match cell {
        Cell::Absent => EncodedCell::Absent,
        Cell::Null => EncodedCell::Null,
        Cell::Value(text) => EncodedCell::Value(text),
    });
    cells.collect()
}

fn decoded(cells: Vec<EncodedCell>) -> Row {
    let cells = cells.into_iter().map(|cell| match cell {
        EncodedCell::Absent => Cell::Absent,
        EncodedCell::Null => Cell::Null,
        EncodedCell::Value(text) => Cell::Value(text),
    });
    cells.collect()
}
