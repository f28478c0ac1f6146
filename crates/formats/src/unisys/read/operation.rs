//! What a unit's two operations ask for.

use afterimage_model::{Error, Operation, Result};

use crate::names::excerpt;

/// The target's operation, or the source's where that is empty.
pub fn parse(source: &str, target: &str) -> Result<Operation> {
    let (element, name) = match target {
        "" => ("SourceOperation", source),
        _ => ("TargetOperation", target),
    };
    match name {
        "Insert" | "Create" => Ok(Operation::Insert),
        "Update" | "Modify" => Ok(Operation::Update),
        // DMSII stores both new and changed records.
        "Merge" | "Store" => Ok(Operation::Merge),
        "Delete" => Ok(Operation::Delete),
        "DeleteAll" => Ok(Operation::Clear),
        _ => Err(Error::new(format!("unknown {element} {}", excerpt(name)))
            .fix("it must be Insert, Update, Merge, Delete, DeleteAll, Create, Modify or Store")),
    }
}

/// Whether the after image is the whole row. It is for an insert, and for any change from DMSII.
pub fn has_whole_row(operation: Operation, source: &str) -> bool {
    match operation {
        Operation::Insert => true,
        Operation::Update | Operation::Merge => {
            matches!(source, "Insert" | "Create" | "Modify" | "Store")
        }
        Operation::Delete | Operation::Clear => false,
    }
}
