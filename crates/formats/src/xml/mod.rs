//! XML as feeds really send it.
//!
//! A conforming parser will not do for messages: it stops at the raw `<`, `&` and NULs that are
//! met inside images, and cannot tell a message that was cut short from the start of the next.
//! This one reads no DTD, so it expands no entity but the five that XML predefines.

mod attributes;
mod cursor;
mod frame;
mod markup;
mod text;

pub use cursor::has_dtd;
pub use cursor::{Cursor, Element, REPAIR};
pub use frame::frame;
pub use markup::{BYTE_ORDER_MARK, padding};
pub use text::escape;
