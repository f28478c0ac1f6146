//! What `check` and `status` ask of a SQLite target.

use std::path::Path;

use afterimage_engine::inspection::is_locked;

use crate::connection::resolve;
use crate::lease::as_file_name;

pub fn is_leased(database: &Path, pipeline_name: &str) -> Option<bool> {
    let mut path = resolve(database).ok()?.into_os_string();
    path.push(format!("-{}.lock", as_file_name(pipeline_name)));
    is_locked(path.as_ref())
}
