//! What an application says of its transaction, with `pg_logical_emit_message`.

use std::sync::Arc;

use afterimage_model::Origin;
use serde::Deserialize;

use super::lsn::Lsn;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Label {
    userid: Option<String>,
    program: Option<String>,
    txn_name: Option<String>,
    region: Option<String>,
    psb: Option<String>,
}

/// A bad label is only a warning: any role may write one, and nobody can take it out of the log.
pub(super) fn read(content: &[u8], commit: Lsn, is_late: bool) -> Option<Arc<Origin>> {
    let error = match serde_json::from_slice::<Label>(content) {
        Ok(_) if is_late => "it must come before the first change".to_owned(),
        Ok(label) => {
            return Some(Arc::new(Origin {
                user: label.userid.unwrap_or_default(),
                program: label.program.unwrap_or_default(),
                name: label.txn_name.unwrap_or_default(),
                region: label.region.unwrap_or_default(),
                psb: label.psb.unwrap_or_default(),
            }));
        }
        Err(error) => format!("it is no JSON object of strings: {error}"),
    };
    tracing::warn!("the label of transaction {commit} is left out, because {error}");
    None
}
