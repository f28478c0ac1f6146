//! Adds the remedy to what the server says.

use afterimage_model::Error;

use crate::fault::Fault;

pub(super) fn explain(fault: Fault) -> Error {
    let fix = match fault.code() {
        1048 | 1364 => {
            "let the column hold NULL at the target, or give it a default, then run again"
        }
        1062 => {
            "mend the target's rows or relax its key; if the two values differ only in letter \
             case or accents, give the column a binary collation"
        }
        3819 | 4025 | 1644 => "mend the target's rows or relax its constraint, then run again",
        1264 | 1265 | 1292 | 1366 | 1406 | 1416 | 3140 => {
            "give the column a type at the target that holds the value, such as text in utf8mb4"
        }
        1059 | 1103 | 1166 => "rename it at the source, or leave the table out with --tables",
        1071 | 1117 | 1118 => "create the table at the target yourself, with types that fit",
        1290 | 1792 | 1836 => "connect to the primary",
        1665 => "SET GLOBAL binlog_format = 'ROW'; at the target",
        _ => return fault.into(),
    };
    Error::from(fault).fix(fix)
}

pub(super) fn too_large(bytes: usize, limit: usize) -> Error {
    Error::new(format!("the change takes {bytes} bytes as SQL, and max_allowed_packet is {limit}"))
        .fix("SET GLOBAL max_allowed_packet = 1073741824; at the target, then run again")
}
