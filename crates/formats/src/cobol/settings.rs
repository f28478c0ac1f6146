//! The `cobol.*` settings.

use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings, choices};

pub const ALL: &[Setting] = &[
    CODE_PAGE,
    RECORDS,
    RDW,
    RDW_IN_COPYBOOK,
    RECORD_LENGTH,
    BLOCK_SIZE,
    SKIP_START,
    SKIP_END,
    SEGMENT_NAMES,
    OCCURS,
    FLOATS,
    LITTLE_ENDIAN,
    ASCII_SIGNS,
    INVALID,
    NULL,
    DIAGNOSE,
];

pub const CODE_PAGE: Setting = Setting {
    key: "cobol.code_page",
    kind: Kind::Text("PAGE"),
    default: "037",
    help: "The records' character set: 037, 1047, 500, a national page from 273 to 297 or from \
           1140 to 1149, ascii or latin1.",
};

pub const RECORDS: Setting = Setting {
    key: "cobol.records",
    kind: Kind::Choice(Records::NAMES),
    default: "fixed",
    help: "Where a record ends. variable: it starts with an RDW. blocked: each block also starts \
           with a BDW. unpadded: with its last field.",
};

choices! {
    pub enum Records {
        Fixed = "fixed",
        Variable = "variable",
        Blocked = "blocked",
        Lines = "lines",
        Unpadded = "unpadded",
    }
}

pub const RDW: Setting = Setting {
    key: "cobol.rdw",
    kind: Kind::Choice(Rdw::NAMES),
    default: "big",
    help: "The byte order of the length in an RDW or a BDW. exclusive: it does not count the \
           word's own four bytes.",
};

choices! {
    pub enum Rdw {
        Big = "big",
        BigExclusive = "big-exclusive",
        Little = "little",
        LittleExclusive = "little-exclusive",
    }
}

pub const RDW_IN_COPYBOOK: Setting = Setting {
    key: "cobol.rdw_in_copybook",
    kind: Kind::Switch,
    default: "false",
    help: "The copybook's first four bytes describe the RDW.",
};

pub const RECORD_LENGTH: Setting = Setting {
    key: "cobol.record_length",
    kind: Kind::Count,
    default: "",
    help: "The bytes in a fixed record, or the most in any other, where the copybook has another \
           length.",
};

pub const BLOCK_SIZE: Setting = Setting {
    key: "cobol.block_size",
    kind: Kind::Count,
    default: "27998",
    help: "The most bytes in a block that is written.",
};

pub const SKIP_START: Setting = Setting {
    key: "cobol.skip_start",
    kind: Kind::Text("N"),
    default: "0",
    help: "The bytes of a header, before the first record of a file that is read.",
};

pub const SKIP_END: Setting = Setting {
    key: "cobol.skip_end",
    kind: Kind::Text("N"),
    default: "0",
    help: "The bytes of a trailer, after the last record of a file that is read.",
};

pub const SEGMENT_NAMES: Setting = Setting {
    key: "cobol.segment_names",
    kind: Kind::Switch,
    default: "false",
    help: "Each record starts with the name of its IMS segment, in eight bytes.",
};

pub const OCCURS: Setting = Setting {
    key: "cobol.occurs",
    kind: Kind::Choice(Arrays::NAMES),
    default: "sliding",
    help: "Where the fields after an OCCURS DEPENDING ON lie: after its last occurrence, or after \
           room for them all.",
};

choices! { pub enum Arrays { Sliding = "sliding", Padded = "padded" } }

pub const FLOATS: Setting = Setting {
    key: "cobol.floats",
    kind: Kind::Choice(Floats::NAMES),
    default: "hexadecimal",
    help: "What COMP-1 and COMP-2 hold.",
};

choices! { pub enum Floats { Hexadecimal = "hexadecimal", Ieee = "ieee" } }

pub const LITTLE_ENDIAN: Setting = Setting {
    key: "cobol.little_endian",
    kind: Kind::Choice(LittleEndian::NAMES),
    default: "none",
    help: "The numbers whose bytes are reversed. native: COMP-5 and IEEE floats, as on a PC. all: \
           COMP too.",
};

choices! { pub enum LittleEndian { None = "none", Native = "native", All = "all" } }

pub const ASCII_SIGNS: Setting = Setting {
    key: "cobol.ascii_signs",
    kind: Kind::Choice(AsciiSigns::NAMES),
    default: "native",
    help: "How an overpunched sign is written in ASCII. native: 12 and 1r. ebcdic: 1B and 1K. Both \
           are read.",
};

choices! { pub enum AsciiSigns { Native = "native", Ebcdic = "ebcdic" } }

pub const INVALID: Setting = Setting {
    key: "cobol.invalid",
    kind: Kind::Repeated("[FIELD=]ACTION"),
    default: "stop",
    help: "What a field with invalid bytes is read as: stop, null, zero, space, blank, trim, keep or \
           set:VALUE.",
};

pub const NULL: Setting = Setting {
    key: "cobol.null",
    kind: Kind::Choice(Nulls::NAMES),
    default: "stop",
    help: "What is written for a NULL in a number. Text gets spaces, unless this is low-values.",
};

choices! {
    pub enum Nulls { Stop = "stop", Zero = "zero", Spaces = "spaces", LowValues = "low-values" }
}

pub const DIAGNOSE: Setting = Setting {
    key: "cobol.diagnose",
    kind: Kind::Switch,
    default: "true",
    help: "Refuse a file that looks as if it has another record format or character set.",
};

/// The value of a setting that counts bytes, from 0.
pub fn byte_count(settings: &Settings, setting: &Setting) -> Result<u64> {
    let text = settings.text(setting);
    text.parse().map_err(|_| {
        Error::usage(format!("{} cannot be {text:?}", setting.label())).fix("use a whole number")
    })
}

/// Whether the rules' `char.padding` trims text. It takes only spaces.
pub fn trims_padding(settings: &Settings) -> bool {
    settings.text(&Setting { key: "char.padding", kind: Kind::Text(""), default: "", help: "" })
        == "trim"
}

/// Whether records are both read and written. Then a cell may say more than its type does, so that
/// the same bytes come out.
pub fn is_copy(settings: &Settings) -> bool {
    let sides = [crate::settings::FROM_FORMAT, crate::FORMAT];
    sides.iter().all(|side| settings.text(side) == super::FORMAT.name)
}
