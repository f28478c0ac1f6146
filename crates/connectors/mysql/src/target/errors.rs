//! Adds the kind and the remedy to what the server says of a write.

use afterimage_model::ErrorKind::{Fatal, Rejected, Transient};
use afterimage_model::{Error, ReadOnly, Remedy};

pub(super) fn explain(error: Error) -> Error {
    let (kind, advice) = match error.code().unwrap_or_default() {
        "1048" | "1138" | "1364" => (
            Rejected,
            "let the column hold NULL at the target, or give it a default, then run again",
        ),
        "1062" => (
            Rejected,
            "mend the target's rows or relax its key; if the two values differ only in letter \
             case or accents, give the column a binary collation",
        ),
        "1216" | "1217" | "1451" | "1452" | "1526" | "1644" | "1761" | "1762" | "3819" | "4025" => {
            (Rejected, "mend the target's rows or relax its constraint, then run again")
        }
        "1264" | "1265" | "1292" | "1300" | "1365" | "1366" | "1367" | "1406" | "1411" | "1416"
        | "1525" | "1690" | "3037" | "3140" | "3144" | "3157" | "3643" | "3988" | "4079" => (
            Rejected,
            "give the column a type at the target that holds the value, such as text in utf8mb4",
        ),
        "1059" | "1103" | "1166" => {
            (Fatal, "rename it at the source, or leave the table out with --tables")
        }
        "1071" | "1117" | "1118" => {
            (Fatal, "create the table at the target yourself, with types that fit")
        }
        "1290" | "1792" | "1836" => return read_only(error),
        "1665" => {
            return error
                .fix(Remedy::sql_and("SET GLOBAL binlog_format = 'ROW';", "at the target"));
        }
        _ => return error,
    };
    error.with_kind(kind).fix(advice)
}

pub(super) fn read_only(error: Error) -> Error {
    error.with_kind(Transient).with_cause(ReadOnly).fix("connect to the primary")
}

pub(super) fn too_large(bytes: usize, limit: usize) -> Error {
    let message =
        format!("the change takes {bytes} bytes as SQL, and max_allowed_packet is {limit}");
    let raise = "SET GLOBAL max_allowed_packet = 1073741824;";
    Error::rejected(message).fix(Remedy::sql_and(raise, "at the target, then run again"))
}
