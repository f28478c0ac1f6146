//! The conditions that choose among a record's layouts.

use std::fmt;
use std::sync::Arc;

use afterimage_copybook::Item;
use afterimage_model::{Cell, Condition, Error, ErrorKind, Result, Row};

use super::settings::LAYOUT;
use crate::names::excerpt;

/// Gives a field's value in the record at hand, spelled as in its column, or `None` for null. A field
/// within an array is read in the occurrence at hand.
pub type FieldReader<'a, 'b> = &'a mut (dyn FnMut(&Input) -> Result<Option<String>> + 'b);

/// When an item is read.
#[derive(Clone, Debug)]
pub enum Guard {
    Always,
    Never,
    When(Arc<Test>),
    AllOf(Vec<Guard>),
    AnyOf(Vec<Guard>),
    NoneOf(Vec<Guard>),
    /// The last of some layouts: if it does not hold, one of the others must.
    LastOf {
        own: Box<Guard>,
        others: Vec<Guard>,
    },
}

pub struct Test {
    pub(super) condition: Arc<dyn Condition>,
    /// In the order of their columns.
    pub(super) inputs: Vec<Input>,
}

/// A field that a condition reads. It may be in a layout that is not read.
#[derive(Clone, Debug)]
pub struct Input {
    pub item: Item,
    /// The 01 level that holds it. In the guard of a record's type, that may be any.
    pub record: Arc<Item>,
    /// Positions in each group from that record down.
    pub path: Vec<usize>,
    /// In the table that the condition was compiled for.
    pub(super) column: usize,
}

impl Guard {
    pub fn is_always(&self) -> bool {
        matches!(self, Self::Always)
    }

    pub fn is_never(&self) -> bool {
        matches!(self, Self::Never)
    }

    /// Where the record has none of an item's layouts, the error is of the kind `Rejected`.
    pub fn holds(&self, read: FieldReader) -> Result<bool> {
        match self {
            Self::Always => Ok(true),
            Self::Never => Ok(false),
            Self::When(test) => test.holds(read),
            Self::AllOf(guards) => Ok(!any_is(false, guards, read)?),
            Self::AnyOf(guards) => any_is(true, guards, read),
            Self::NoneOf(guards) => Ok(!any_is(true, guards, read)?),
            Self::LastOf { own, .. } if own.holds(read)? => Ok(true),
            Self::LastOf { others, .. } if any_is(true, others, read)? => Ok(false),
            Self::LastOf { .. } => Err(Self::unmatched([self].into_iter(), read)),
        }
    }

    /// Every field that it may read.
    pub fn inputs(&self) -> Vec<&Input> {
        match self {
            Self::Always | Self::Never => Vec::new(),
            Self::When(test) => test.inputs.iter().collect(),
            Self::AllOf(guards) | Self::AnyOf(guards) | Self::NoneOf(guards) => {
                guards.iter().flat_map(Self::inputs).collect()
            }
            Self::LastOf { own, others } => {
                others.iter().chain([&**own]).flat_map(Self::inputs).collect()
            }
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, _) | (_, Self::Never) => Self::Never,
            (Self::Always, only) | (only, Self::Always) => only,
            (first, second) => Self::AllOf(vec![first, second]),
        }
    }

    pub(super) fn any_of(mut guards: Vec<Self>) -> Self {
        guards.retain(|guard| !guard.is_never());
        match guards.len() {
            0 => Self::Never,
            _ if guards.iter().any(Self::is_always) => Self::Always,
            _ => Self::AnyOf(guards),
        }
    }

    /// The error for a record that meets none of these. It shows the values that they read.
    pub(super) fn unmatched<'a>(
        guards: impl Iterator<Item = &'a Self>,
        read: FieldReader,
    ) -> Error {
        let mut values = Vec::new();
        for input in guards.flat_map(Self::inputs) {
            let value = match read(input) {
                Ok(Some(value)) => excerpt(&value),
                Ok(None) => "null".to_owned(),
                Err(_) => "invalid".to_owned(),
            };
            let value = format!("{} is {value}", input.item.name.as_deref().unwrap_or_default());
            if !values.contains(&value) {
                values.push(value);
            }
        }
        let key = LAYOUT.key;
        Error::rejected(format!("no condition of {key} holds, since {}", values.join(" and "))).fix(
            format!(
                "give such records a layout, with {key}='ITEM WHEN condition' or 'ITEM OTHERWISE', \
                 or leave them out with {key}='SKIP WHEN condition'"
            ),
        )
    }
}

fn any_is(wanted: bool, guards: &[Guard], read: FieldReader) -> Result<bool> {
    for guard in guards {
        if guard.holds(read)? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Test {
    fn holds(&self, read: FieldReader) -> Result<bool> {
        let mut row = Row::default();
        for input in &self.inputs {
            row.set(input.column, read(input)?.as_deref().map_or(Cell::Null, Cell::Value));
        }
        self.condition.holds(&row).map_err(|error| error.with_kind(ErrorKind::Rejected))
    }
}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Test").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
