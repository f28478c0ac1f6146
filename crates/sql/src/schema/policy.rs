//! The `copy.*` settings. The checkpoint keeps them, so that every command on a pipeline has the same.

use afterimage_model::{Error, Result, TableName, TableSelection, matches_wildcard};
use afterimage_schema::ColumnSchema;
use afterimage_settings::{Kind, Setting, Settings, choices};
use serde::{Deserialize, Serialize};

choices! { enum Extent { Keys = "keys", Full = "full" } }
choices! { enum Timing { AsSource = "as_source", Deferred = "deferred" } }

pub const SCHEMA: Setting = Setting {
    key: "copy.schema",
    kind: Kind::Choice(Extent::NAMES),
    default: "keys",
    help: "What is made at a database target: columns and keys, or also the source's defaults, \
           identities, indexes, constraints and comments.",
};
pub(crate) const TYPE: Setting = Setting {
    key: "copy.type",
    kind: Kind::Repeated("COLUMN=TYPE"),
    default: "",
    help: "With copy.schema=full, a column's type at the target: film.rating=text, or \
           type:datetime*=timestamptz for each column of a type at the source.",
};
pub(crate) const SKIP: Setting = Setting {
    key: "copy.skip",
    kind: Kind::List("NAMES"),
    default: "",
    help: "With copy.schema=full, the indexes and constraints to leave out. TABLE.COLUMN \
           stands for its NOT NULL.",
};
pub(crate) const FOREIGN_KEYS: Setting = Setting {
    key: "copy.foreign_keys",
    kind: Kind::Choice(Timing::NAMES),
    default: "as_source",
    help: "With copy.schema=full, when the target checks foreign keys: as the source does, or at \
           the commit.",
};

/// What starts a pattern for the source's type.
const BY_TYPE: &str = "type:";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CopyPolicy {
    /// `None` where `copy.schema` was never given.
    pub is_full: Option<bool>,
    /// Each pattern with its type. The last that matches wins.
    pub types: Vec<(String, String)>,
    skips: Vec<String>,
    pub defers_foreign_keys: bool,
}

impl CopyPolicy {
    pub fn new(settings: &Settings) -> Result<Self> {
        let ty = |text: &str| {
            let halves = text.split_once('=').map(|(a, b)| (a.trim().to_lowercase(), b.trim()));
            match halves
                .filter(|(it, ty)| (it.contains('.') || it.starts_with(BY_TYPE)) && !ty.is_empty())
            {
                Some((pattern, ty)) => Ok((pattern, ty.to_owned())),
                None => Err(Error::usage(format!("{} cannot be {text:?}", TYPE.key))
                    .fix("write TABLE.COLUMN=TYPE, or type:SOURCE_TYPE=TYPE")),
            }
        };
        let is_full = settings.choice::<Extent>(&SCHEMA) == Extent::Full;
        Ok(Self {
            is_full: settings.is_given(&SCHEMA).then_some(is_full),
            types: settings.list(&TYPE).into_iter().map(ty).collect::<Result<_>>()?,
            skips: settings.list(&SKIP).into_iter().map(str::to_lowercase).collect(),
            defers_foreign_keys: settings.choice::<Timing>(&FOREIGN_KEYS) == Timing::Deferred,
        })
    }

    /// A command that gives `copy.schema` says it all. Any other adds to what is stored.
    pub fn with_stored(&self, stored: Option<Self>) -> Result<Self> {
        let mut policy = stored.filter(|_| self.is_full.is_none()).unwrap_or_default();
        policy.is_full = self.is_full.or(policy.is_full);
        policy.types.retain(|it| !self.types.contains(it));
        policy.types.extend(self.types.iter().cloned());
        policy.skips.retain(|it| !self.skips.contains(it));
        policy.skips.extend(self.skips.iter().cloned());
        policy.defers_foreign_keys |= self.defers_foreign_keys;
        if !policy.is_full() && policy != (Self { is_full: policy.is_full, ..Self::default() }) {
            let (ty, skip, keys) = (TYPE.key, SKIP.key, FOREIGN_KEYS.key);
            return Err(Error::usage(format!(
                "{ty}, {skip} and {keys} are only for a whole schema"
            ))
            .fix("add --set copy.schema=full"));
        }
        Ok(policy)
    }

    pub fn is_full(&self) -> bool {
        self.is_full == Some(true)
    }

    /// The positions in `types` of the patterns that match.
    pub fn matching_types(&self, table: &TableName, column: &ColumnSchema) -> Vec<usize> {
        let is_like = |pattern: &str, text: &str| matches_wildcard(pattern, &text.to_lowercase());
        let matches = |pattern: &str| match pattern.strip_prefix(BY_TYPE) {
            Some(ty) => column.native_type.as_deref().is_some_and(|it| is_like(ty.trim(), it)),
            None => names_column(pattern, table, &column.column.name),
        };
        (0..self.types.len()).filter(|&at| matches(&self.types[at].0)).collect()
    }

    /// Whether the column is to do without its `NOT NULL`.
    pub fn skips_column(&self, table: &TableName, column: &str) -> bool {
        self.skips.iter().any(|pattern| names_column(pattern, table, column))
    }

    pub fn skips(&self, name: &str) -> bool {
        self.skips.iter().any(|pattern| matches_wildcard(pattern, &name.to_lowercase()))
    }
}

/// For a pattern such as `shop.item.price` or `*.price`, in lower case.
fn names_column(pattern: &str, table: &TableName, column: &str) -> bool {
    pattern.rsplit_once('.').is_some_and(|(tables, columns)| {
        TableSelection::new([tables]).includes(table)
            && matches_wildcard(columns, &column.to_lowercase())
    })
}
