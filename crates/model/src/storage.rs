//! How a target keeps a table's rows: what it remembers of their past, and whose rows they are.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Result, Table, Type};

/// Set by rules. A source leaves it at the default, which is a mirror that nobody shares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub mode: Mode,
    /// The name of each of [`Mode::stamps`].
    pub stamp_names: Vec<String>,
    /// The key columns that are computed from constants, each with its value. They tell this
    /// pipeline's rows from those of other pipelines in the same table.
    pub tenant: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Mirror,
    SoftDelete,
    History,
    Log,
}

/// A column that a mode adds after the table's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    DeletedAt,
    ValidFrom,
    ValidTo,
    Operation,
    CommittedAt,
    Transaction,
    User,
    Sequence,
    SentColumns,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Mirror, Self::SoftDelete, Self::History, Self::Log];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mirror => "mirror",
            Self::SoftDelete => "soft_delete",
            Self::History => "history",
            Self::Log => "log",
        }
    }

    /// In the order of their columns.
    pub fn stamps(self) -> &'static [Stamp] {
        use Stamp::*;
        match self {
            Self::Mirror => &[],
            Self::SoftDelete => &[DeletedAt],
            Self::History => &[ValidFrom, ValidTo, Operation, Transaction, User],
            Self::Log => &[Operation, CommittedAt, Transaction, User, Sequence, SentColumns],
        }
    }

    /// The stamp that is NULL in exactly the rows that the source has now, which are the *live* ones.
    pub fn end(self) -> Option<Stamp> {
        match self {
            Self::SoftDelete => Some(Stamp::DeletedAt),
            Self::History => Some(Stamp::ValidTo),
            Self::Mirror | Self::Log => None,
        }
    }

    /// Whether each change adds a row, so that the table depends on the order of all changes.
    pub fn keeps_every_change(self) -> bool {
        matches!(self, Self::History | Self::Log)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Stamp {
    pub fn usual_name(self) -> &'static str {
        match self {
            Self::DeletedAt => "_deleted_at",
            Self::ValidFrom => "_valid_from",
            Self::ValidTo => "_valid_to",
            Self::Operation => "_operation",
            Self::CommittedAt => "_committed_at",
            Self::Transaction => "_transaction",
            Self::User => "_user",
            Self::Sequence => "_sequence",
            Self::SentColumns => "_sent_columns",
        }
    }

    fn ty(self) -> Type {
        match self {
            Self::DeletedAt | Self::ValidFrom | Self::ValidTo | Self::CommittedAt => {
                Type::TimestampTz(6)
            }
            Self::Operation => Type::Text(Some(8)),
            Self::Transaction | Self::User | Self::SentColumns => Type::Text(None),
            Self::Sequence => Type::BigInt,
        }
    }
}

impl Storage {
    pub fn new(mode: Mode) -> Self {
        let stamp_names = mode.stamps().iter().map(|it| it.usual_name().to_owned()).collect();
        Self { mode, stamp_names, tenant: Vec::new() }
    }

    pub fn is_plain(&self) -> bool {
        self.mode == Mode::Mirror && !self.is_shared()
    }

    /// Whether other pipelines may have rows in the table.
    pub fn is_shared(&self) -> bool {
        !self.tenant.is_empty()
    }

    pub fn name_of(&self, stamp: Stamp) -> Option<&str> {
        let position = self.mode.stamps().iter().position(|it| *it == stamp)?;
        self.stamp_names.get(position).map(String::as_str)
    }
}

impl Table {
    /// The table with its mode's stamps as its last columns. Its key is still that of a source's row.
    pub fn with_stamps(&self) -> Self {
        let Storage { mode, stamp_names, .. } = &self.storage;
        let stamps = mode.stamps().iter().zip(stamp_names);
        let mut table = self.clone();
        table.columns.extend(stamps.map(|(stamp, name)| Column::new(name, stamp.ty())));
        table
    }

    /// Refuses a stamp that has another column's name, in any letter case.
    pub fn check_stamp_names(&self) -> Result<()> {
        let (columns, mode) = (self.with_stamps().columns, self.storage.mode);
        for (position, Column { name, .. }) in columns.iter().enumerate().skip(self.columns.len()) {
            if columns[..position].iter().any(|it| it.name.to_lowercase() == name.to_lowercase()) {
                return Err(Error::usage(format!(
                    "{} would have two columns named {name}, as the mode {mode} adds one",
                    self.name
                ))
                .fix(format!("give it a rule with rename = {{ {name} = \"other_name\" }}")));
            }
        }
        Ok(())
    }

    /// Where a stamp lies, in a table that [`Table::with_stamps`] has made.
    pub fn position_of_stamp(&self, stamp: Stamp) -> Option<usize> {
        let stamps = self.storage.mode.stamps();
        Some(self.columns.len() - stamps.len() + stamps.iter().position(|it| *it == stamp)?)
    }

    /// Whether a table that [`Table::with_stamps`] has made has none of its source's columns, as when a
    /// feed clears a table before it has shown any.
    pub fn is_undefined(&self) -> bool {
        let Storage { tenant, stamp_names, .. } = &self.storage;
        self.key.is_empty() && self.columns.len() == tenant.len() + stamp_names.len()
    }

    /// Each of the tenant's columns, by position, with its value.
    pub fn tenant(&self) -> impl Iterator<Item = (usize, &str)> {
        let tenant = self.storage.tenant.iter();
        tenant.filter_map(|(name, value)| Some((self.position_of(name)?, value.as_str())))
    }

    /// A table that [`Table::with_stamps`] has made, as a database defines it: with the key that tells
    /// its own rows apart. Any other column may be NULL in a row from another time or tenant.
    pub fn as_defined(&self) -> Self {
        let mut table = self.clone();
        if self.storage.mode == Mode::Log {
            table.key = self.tenant().map(|(position, _)| position).collect();
            table.key.extend(self.position_of_stamp(Stamp::Sequence));
        } else if !self.key.is_empty() {
            table.key.extend(self.position_of_stamp(Stamp::ValidFrom));
        }
        for (position, column) in table.columns.iter_mut().enumerate() {
            column.nullable |= !self.storage.is_plain() && !table.key.contains(&position);
        }
        table
    }
}
