//! The `csv.*` settings.

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings, choices};
use serde::{Deserialize, Serialize};

pub const USUAL_DELIMITERS: &[u8] = b",;\t|";

pub const ALL: &[Setting] = &[
    TABLE,
    ENCODING,
    DELIMITER,
    HEADER,
    HEADER_LINE,
    FOOTER_ROWS,
    TOTALS,
    EMPTY_ROWS,
    DECIMAL_MARK,
    DATE_ORDER,
    OUTPUT_DELIMITER,
    BYTE_ORDER_MARK,
    FORMULAS,
    OPERATION_COLUMN,
];

pub const TABLE: Setting = Setting {
    key: "csv.table",
    kind: Kind::Text("NAME"),
    default: "",
    help: "The table that CSV files hold, as TABLE or SCHEMA.TABLE. By default it is the file's name.",
};

pub const ENCODING: Setting = Setting {
    key: "csv.encoding",
    kind: Kind::Text("NAME"),
    default: "utf-8",
    help: "The encoding of a CSV file that has no byte-order mark, such as windows-1252 or shift_jis.",
};

pub const DELIMITER: Setting = Setting {
    key: "csv.delimiter",
    kind: Kind::Text("CHAR"),
    default: "",
    help: "What separates fields: one character, or tab. By default a comma, a semicolon, a tab or \
           a pipe is recognised.",
};

pub const HEADER: Setting = Setting {
    key: "csv.header",
    kind: Kind::Switch,
    default: "true",
    help: "Whether a CSV file, read or written, has a row that names its columns.",
};

pub const HEADER_LINE: Setting = Setting {
    key: "csv.header_line",
    kind: Kind::Count,
    default: "",
    help: "The line that the header is on. By default a title above it is recognised.",
};

pub const FOOTER_ROWS: Setting = Setting {
    key: "csv.footer_rows",
    kind: Kind::Count,
    default: "",
    help: "How many rows at the end of a file are not data. Empty rows do not count.",
};

pub const TOTALS: Setting = Setting {
    key: "csv.totals",
    kind: Kind::Choice(Totals::NAMES),
    default: "stop",
    help: "What is done with a row that looks like totals, or that repeats the header.",
};

choices! { pub enum Totals { Stop = "stop", Skip = "skip", Keep = "keep" } }

pub const EMPTY_ROWS: Setting = Setting {
    key: "csv.empty_rows",
    kind: Kind::Choice(EmptyRows::NAMES),
    default: "skip",
    help: "What is done with a row whose cells are all empty. keep: it is a row of NULLs.",
};

choices! { pub enum EmptyRows { Skip = "skip", Keep = "keep" } }

pub const DECIMAL_MARK: Setting = Setting {
    key: "csv.decimal_mark",
    kind: Kind::Choice(DecimalMark::NAMES),
    default: "",
    help: "What comes before a number's fraction. By default the file's numbers decide.",
};

choices! {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum DecimalMark { Point = "point", Comma = "comma" }
}

pub const DATE_ORDER: Setting = Setting {
    key: "csv.date_order",
    kind: Kind::Choice(DateOrder::NAMES),
    default: "",
    help: "Whether 03/04/2025 has its day or its month first. By default the file's dates decide.",
};

choices! {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum DateOrder { Dmy = "dmy", Mdy = "mdy" }
}

pub const OUTPUT_DELIMITER: Setting = Setting {
    key: "csv.output_delimiter",
    kind: Kind::Text("CHAR"),
    default: "",
    help: "What separates the fields that are written. By default it is a tab in a .tsv file, and \
           else csv.delimiter or a comma.",
};

pub const BYTE_ORDER_MARK: Setting = Setting {
    key: "csv.byte_order_mark",
    kind: Kind::Switch,
    default: "false",
    help: "Whether a written file starts with the mark by which Excel knows that it is in UTF-8.",
};

pub const FORMULAS: Setting = Setting {
    key: "csv.formulas",
    kind: Kind::Choice(Formulas::NAMES),
    default: "escape",
    help: "How text that a spreadsheet would run is written. escape: after an apostrophe. keep: \
           exactly, for loaders.",
};

choices! { pub enum Formulas { Escape = "escape", Keep = "keep" } }

pub const OPERATION_COLUMN: Setting = Setting {
    key: "csv.operation_column",
    kind: Kind::Text("NAME"),
    default: "",
    help: "Adds a first column that says insert, update, merge, delete or truncate, so that \
           changes can be written.",
};

/// The delimiter that `setting` gives, if it is given.
pub fn delimiter(settings: &Settings, setting: &Setting) -> Result<Option<u8>> {
    match settings.text(setting).as_bytes() {
        b"" => Ok(None),
        b"tab" | b"\\t" => Ok(Some(b'\t')),
        &[byte] if can_delimit(byte) => Ok(Some(byte)),
        _ => Err(Error::usage(format!("{} cannot be {:?}", setting.key, settings.text(setting)))
            .fix("use tab, or one ASCII character that is no letter, digit or quotation mark")),
    }
}

pub fn can_delimit(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !matches!(byte, b'"' | b'\r' | b'\n')
}
