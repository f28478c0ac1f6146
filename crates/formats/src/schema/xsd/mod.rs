//! XSD, with an element for each table and one inside it for each column.
//!
//! What XSD cannot say (a table's schema, that a string is a UUID) goes in `xs:appinfo`, which
//! other readers pass over.

mod document;
mod names;
mod read;
mod restriction;
mod simple_type;
mod write;

use crate::encoding::decode_file;
use crate::xml::Cursor;
pub(super) use read::read;
pub use write::write_xsd;

/// The namespace of our `xs:appinfo` elements.
const NAMESPACE: &str = "urn:afterimage:schema";

impl crate::Schemas {
    /// Whether a file that starts with these bytes is XSD, whole or as a fragment.
    pub fn is_xsd(start: &[u8]) -> bool {
        // The bytes may end inside a character.
        let decode = |cut| decode_file("", &start[..start.len().saturating_sub(cut)]).ok();
        let text = (0..4).find_map(decode).unwrap_or_default();
        let root = Cursor::new(&text).root().map(|root| root.name);
        matches!(root, Ok("schema" | "element" | "complexType" | "simpleType"))
    }
}
