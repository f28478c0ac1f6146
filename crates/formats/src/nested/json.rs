//! The one spelling of values in a JSON column, whatever they were read from.

use afterimage_model::Type;

use crate::json::{is_number, push_string};

/// Appends a field's value, which is spelled as in a column of type `ty`.
///
/// Text loses its trailing spaces, which `char.padding` could not reach here. The JSON around the
/// values has no white space, and has the members that are read in the record's order.
pub fn push_json_value(out: &mut String, ty: Type, value: Option<&str>) {
    match value {
        None => out.push_str("null"),
        Some(number) if ty.is_number() && is_number(number) => out.push_str(number),
        Some(text) => push_string(out, text.trim_end_matches(' ')),
    }
}
