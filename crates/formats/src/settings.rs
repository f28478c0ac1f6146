//! The settings that are common to all formats, joined with those of each format.

use afterimage_settings::{KEY, Kind, Setting};

use crate::format::FORMATS;

const COMMON: &[Setting] =
    &[FORMAT, FROM_FORMAT, crate::MAX_MESSAGE_BYTES, SCHEMA, KEY, crate::catalog::FRACTION_DIGITS];

pub const SETTINGS: &[Setting] = &{
    let mut all = [FORMAT; count()];
    let mut index = 0;
    while let Some(setting) = nth(index) {
        all[index] = setting;
        index += 1;
    }
    all
};

/// Indexes the common settings followed by each format's, since a constant cannot use iterators.
const fn nth(mut index: usize) -> Option<Setting> {
    if index < COMMON.len() {
        return Some(COMMON[index]);
    }
    index -= COMMON.len();
    let (mut group, mut formats) = (crate::nested::SETTINGS, FORMATS);
    while index >= group.len() {
        let [next, later @ ..] = formats else { return None };
        (index, group, formats) = (index - group.len(), next.settings, later);
    }
    Some(group[index])
}

const fn count() -> usize {
    let mut count = 0;
    while nth(count).is_some() {
        count += 1;
    }
    count
}

pub const FORMAT: Setting = Setting {
    key: "format",
    kind: Kind::Text("F"),
    default: "debezium",
    help: "What a message target gets: debezium, debezium-avro, unisys, connx, sqdata-json, sqdata-avro, \
           cobol, csv or parquet.",
};

pub(crate) const FROM_FORMAT: Setting = Setting {
    key: "from_format",
    kind: Kind::Text("F"),
    default: "",
    help: "What a message source holds: a format that is written, other than parquet. \
           By default it is recognised from the first message.",
};

pub const SCHEMA: Setting = Setting {
    key: "schema",
    kind: Kind::Repeated("FILE"),
    default: "",
    help: "A file with the types and keys of a feed's or an extract's tables: XSD, CREATE TABLE \
           statements, a COBOL copybook or an IMS DBD.",
};
