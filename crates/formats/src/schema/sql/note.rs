//! A comment that says what a column's SQL type cannot: `/* afterimage: ["untyped",null] */`.

use super::data_type::DataType;
use crate::schema::type_label;

pub const MARK: &str = "afterimage:";

pub fn write(data_type: &DataType) -> String {
    let json = serde_json::json!([type_label::label(data_type.ty), data_type.postgres_type]);
    // With no asterisk, nothing in it can open or close a comment.
    format!("/* {MARK} {} */", json.to_string().replace('*', "\\u002a"))
}

pub fn parse(text: &str) -> Option<DataType> {
    let (label, postgres_type): (String, _) = serde_json::from_str(text).ok()?;
    Some(DataType { ty: type_label::parse(&label)?, postgres_type })
}
