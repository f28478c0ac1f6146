//! Cuts a feed's times to as many fraction digits as the user asks for.

use std::borrow::Cow;

use afterimage_settings::{Kind, Setting};

pub const FRACTION_DIGITS: Setting = Setting {
    key: "time.fraction_digits",
    kind: Kind::Choice(&["all", "0", "3", "6", "9"]),
    default: "all",
    help: "How many digits of a second a feed's times and timestamps keep. The rest are cut off.",
};

/// The time or timestamp with at most so many fraction digits.
pub fn cut(text: &str, digits: usize) -> Cow<'_, str> {
    let Some((whole, rest)) = text.rsplit_once('.') else { return text.into() };
    // Db2 also writes points between the hour, the minute and the second.
    let follows_seconds = whole.contains(':') || whole.matches('.').count() == 2;
    let length = rest.bytes().take_while(u8::is_ascii_digit).count();
    if length <= digits || !follows_seconds {
        return text.into();
    }
    let point = if digits == 0 { "" } else { "." };
    [whole, point, &rest[..digits], &rest[length..]].concat().into()
}
