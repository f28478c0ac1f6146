//! The `connx.*` settings.

use afterimage_settings::{Kind, Setting};

pub const ALL: &[Setting] = &[ILLEGAL_CHARACTERS];

pub const ILLEGAL_CHARACTERS: Setting = Setting {
    key: "connx.illegal_characters",
    kind: Kind::Choice(&["error", "replace"]),
    default: "error",
    help: "What to do with a value's character that XML forbids: stop, or write U+FFFD in its \
           place.",
};
