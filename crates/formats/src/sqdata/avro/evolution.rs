//! Says why a registry refused a schema, in terms of the table.

use afterimage_model::Error;
use serde_json::Value;

use super::description::TableDescription;
use crate::sqdata::settings::SUBJECT;

pub fn incompatibility(subject: &str, latest: &Value, ours: &Value, registry_says: &str) -> Error {
    let changes = changes(latest, ours);
    let reason = if changes.is_empty() { registry_says.to_owned() } else { changes.join("; ") };
    Error::new(format!("the registry refuses the new schema for subject {subject}: {reason}")).fix(
        format!(
            "relax that subject's compatibility level, or choose another subject with {}",
            SUBJECT.key
        ),
    )
}

fn changes(latest: &Value, ours: &Value) -> Vec<String> {
    let (Ok(old), Ok(new)) = (TableDescription::new(latest), TableDescription::new(ours)) else {
        return Vec::new();
    };
    if let Some(owner) = old.table.as_ref().filter(|_| old.table != new.table) {
        return vec![format!("it holds the schema of {owner}")];
    }
    let retyped = new.after.iter().filter_map(|column| {
        let was = old.after.iter().find(|it| it.name == column.name && it.ty != column.ty)?;
        Some(format!("column {} changes from {} to {}", column.name, was.ty, column.ty))
    });
    retyped.collect()
}
