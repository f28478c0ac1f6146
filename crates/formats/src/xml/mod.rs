//! XML as feeds really send it.
//!
//! This reader is written by hand because real feeds are not well-formed. Their row images hold raw
//! `<`, `&` and NUL characters, at which a conforming parser stops. Nor can such a parser tell a
//! message that was cut short from the start of the next. This one reads no DTD, so it expands no
//! entity but the five that XML predefines.

mod attributes;
mod cursor;
mod frame;
mod markup;
mod text;

pub use cursor::{Cursor, Element, REPAIR, has_dtd};
pub use frame::frame;
pub use markup::{BYTE_ORDER_MARK, declared_encoding, padding};
pub use text::escape;
