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

pub(super) use read::read;
pub use write::write_xsd;

/// The namespace of our `xs:appinfo` elements.
const NAMESPACE: &str = "urn:afterimage:schema";
