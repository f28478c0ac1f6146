//! The `connx.*` settings.

use afterimage_settings::{Kind, Setting, choices};

pub const ALL: &[Setting] = &[ILLEGAL_CHARACTERS];

pub const ILLEGAL_CHARACTERS: Setting = Setting {
    key: "connx.illegal_characters",
    kind: Kind::Choice(Illegal::NAMES),
    default: "error",
    help: "What to do with a value's character that XML forbids: stop, or write U+FFFD in its \
           place.",
};

choices! { pub enum Illegal { Refuse = "error", Replace = "replace" } }
