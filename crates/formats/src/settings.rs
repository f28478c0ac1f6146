//! The settings that are common to all formats, and the list of every format's own.

use afterimage_settings::{KEY, Kind, Setting};

use crate::debezium::settings as debezium;
use crate::sqdata::settings as sqdata;
use crate::unisys::settings as unisys;

pub const SETTINGS: &[Setting] = &[
    FORMAT,
    FROM_FORMAT,
    crate::MAX_MESSAGE_BYTES,
    SCHEMA,
    KEY,
    crate::connx::settings::ILLEGAL_CHARACTERS,
    debezium::SCHEMAS,
    debezium::TRANSACTIONS,
    debezium::READ_DECIMALS,
    debezium::READ_BYTES,
    unisys::IMAGES,
    unisys::TRANSMISSION,
    unisys::BDT_BATCH_SIZE,
    unisys::CDT_BATCH_SIZE,
    unisys::NUMBERS,
    unisys::RAW_COLUMNS,
    unisys::HEX_COLUMNS,
    unisys::MESSAGE_BYTES,
    unisys::TRANSFORMATION_ID,
    unisys::PROVIDER_ID,
    sqdata::METADATA,
    sqdata::CDCOP,
    sqdata::TRUNCATE,
    sqdata::TIMESTAMP,
    sqdata::PRECISION,
    sqdata::KEY,
    sqdata::AVRO_NAMES,
    sqdata::SUBJECT,
    sqdata::TEXT_COLUMNS,
    sqdata::ABSENT,
];

pub const FORMAT: Setting = Setting {
    key: "format",
    kind: Kind::Text("F"),
    default: "debezium",
    help: "What a message target gets: debezium, unisys, connx, sqdata-json or sqdata-avro.",
};

pub(crate) const FROM_FORMAT: Setting = Setting {
    key: "from_format",
    kind: Kind::Text("F"),
    default: "",
    help: "What a message source holds. By default it is recognised from the first message.",
};

pub const SCHEMA: Setting = Setting {
    key: "schema",
    kind: Kind::Repeated("FILE"),
    default: "",
    help: "A file of XSD or CREATE TABLE statements with the types and keys of a feed's tables.",
};
