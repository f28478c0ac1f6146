//! The settings that all database targets share.

use afterimage_engine::{ON_MISSING_ROW, OnMissingRow};
use afterimage_settings::{Kind, Setting, Settings, choices};

use crate::schema;

pub const SETTINGS: &[Setting] =
    &[TEXT_NUL, schema::SCHEMA, schema::TYPE, schema::SKIP, schema::FOREIGN_KEYS];

const TEXT_NUL: Setting = Setting {
    key: "text.nul",
    kind: Kind::Choice(OnNul::NAMES),
    default: "error",
    help: "What to do with a NUL in text bound for a database that cannot hold one: stop, write \
           U+FFFD in its place, or leave it out.",
};

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub missing_row: OnMissingRow,
    pub nul: OnNul,
}

choices! {
    pub(crate) enum OnNul { Error = "error", Replace = "replace", Strip = "strip" }
}

impl Policy {
    pub fn new(settings: &Settings) -> Self {
        Self { missing_row: settings.choice(&ON_MISSING_ROW), nul: settings.choice(&TEXT_NUL) }
    }
}

impl OnNul {
    /// What is written in place of a NUL, unless that is an error.
    pub fn replacement(self) -> Option<&'static str> {
        match self {
            Self::Error => None,
            Self::Replace => Some("\u{FFFD}"),
            Self::Strip => Some(""),
        }
    }
}
