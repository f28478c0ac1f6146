//! The settings that all database targets share.

use afterimage_settings::{Kind, Setting, Settings};

pub const SETTINGS: &[Setting] = &[ON_MISSING_ROW, TEXT_NUL];

const ON_MISSING_ROW: Setting = Setting {
    key: "on_missing_row",
    kind: Kind::Choice(&["stop", "skip", "insert"]),
    default: "stop",
    help: "What to do with a partial update of a row that the target lacks, as when joining a \
           feed mid-stream. Skipped and inserted rows are counted and reported.",
};

const TEXT_NUL: Setting = Setting {
    key: "text.nul",
    kind: Kind::Choice(&["error", "replace", "strip"]),
    default: "error",
    help: "What to do with a NUL in text bound for a database that cannot hold one: stop, write \
           U+FFFD in its place, or leave it out.",
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Policy {
    pub missing_row: OnMissingRow,
    pub nul: OnNul,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnMissingRow {
    Stop,
    Skip,
    Insert,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnNul {
    Error,
    Replace,
    Strip,
}

impl Policy {
    pub fn new(settings: &Settings) -> Self {
        let missing_row = match settings.text(&ON_MISSING_ROW) {
            "skip" => OnMissingRow::Skip,
            "insert" => OnMissingRow::Insert,
            _ => OnMissingRow::Stop,
        };
        let nul = match settings.text(&TEXT_NUL) {
            "replace" => OnNul::Replace,
            "strip" => OnNul::Strip,
            _ => OnNul::Error,
        };
        Self { missing_row, nul }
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
