//! The types of the generated columns, their literals, and the changes between them.
//!
//! Every database prints a value of these types, or of the types that they are copied into, as the
//! same text. So a copy is compared with no normalisation.

use super::dialect::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Int,
    BigInt,
    ShortVarchar,
    LongVarchar,
    Text,
    Date,
    Decimal,
    WideDecimal,
    Enum,
    Domain,
    Composite,
}

use ColumnType::{
    BigInt, Composite, Date, Decimal, Domain, Enum, Int, LongVarchar, ShortVarchar, Text,
    WideDecimal,
};

/// The present state of PostgreSQL's enum and composite type.
#[derive(Clone)]
pub struct UserTypes {
    pub labels: Vec<String>,
    /// They are all integers.
    pub attributes: usize,
}

impl Default for UserTypes {
    fn default() -> Self {
        Self { labels: vec!["red".to_owned(), "green".to_owned()], attributes: 2 }
    }
}

impl UserTypes {
    /// Creates the types as [`Self::default`] describes them.
    pub const DEFINITIONS: [&str; 3] = [
        "CREATE TYPE colour AS ENUM ('red', 'green')",
        "CREATE DOMAIN quantity AS integer CHECK (VALUE >= 0)",
        "CREATE TYPE size AS (x1 integer, x2 integer)",
    ];
}

impl ColumnType {
    /// The types of new columns. One that is listed twice is twice as likely.
    pub fn choices(dialect: Dialect) -> &'static [Self] {
        match dialect {
            Dialect::Postgres => {
                &[Int, Int, BigInt, ShortVarchar, Text, Date, Decimal, Enum, Domain, Composite]
            }
            Dialect::Mysql => &[Int, Int, BigInt, ShortVarchar, LongVarchar, Text, Date, Decimal],
            Dialect::Sqlite => &[Int, Int, BigInt, ShortVarchar, Text, Date],
        }
    }

    pub fn sql(self) -> &'static str {
        match self {
            Int => "integer",
            BigInt => "bigint",
            ShortVarchar => "varchar(12)",
            LongVarchar => "varchar(24)",
            Text => "text",
            Date => "date",
            Decimal => "decimal(8,2)",
            WideDecimal => "decimal(14,2)",
            Enum => "colour",
            Domain => "quantity",
            Composite => "size",
        }
    }

    /// Whether a greater number has a greater [literal](Self::literal).
    pub fn is_ordered(self) -> bool {
        !matches!(self, Enum | Composite)
    }

    pub fn literal(self, number: u32, types: &UserTypes) -> String {
        match self {
            Int | BigInt | Domain => number.to_string(),
            ShortVarchar | LongVarchar | Text => format!("'v{:03}'", number.min(999)),
            Date => {
                let (year, month, day) =
                    (2020 + number / 100, 1 + number / 10 % 10, 1 + number % 10);
                format!("'{year}-{month:02}-{day:02}'")
            }
            Decimal | WideDecimal => format!("{number}.75"),
            Enum => format!("'{}'", types.labels[number as usize % types.labels.len()]),
            Composite => format!("'({})'", vec![number.to_string(); types.attributes].join(",")),
        }
    }

    /// A literal that no narrower type holds, so that a copy which missed a widening fails.
    pub fn wide_literal(self, number: u32, types: &UserTypes) -> String {
        match self {
            BigInt => format!("5000000{number:03}"),
            LongVarchar => format!("'v{number:03}{}'", "w".repeat(16)),
            Text => format!("'v{number:03}{}'", "w".repeat(26)),
            WideDecimal => format!("100000{number:03}.75"),
            Int | ShortVarchar | Date | Decimal | Enum | Domain | Composite => {
                self.literal(number, types)
            }
        }
    }

    pub fn widened(self) -> Option<Self> {
        match self {
            Int => Some(BigInt),
            ShortVarchar => Some(LongVarchar),
            LongVarchar => Some(Text),
            Decimal => Some(WideDecimal),
            BigInt | Text | Date | WideDecimal | Enum | Domain | Composite => None,
        }
    }

    /// The changes that are no widening. Each is a new type and an expression for the new value,
    /// in which `$` stands for the column. MySQL has no `USING`, so there the expression is
    /// assigned beforehand, and has the old type.
    pub fn conversions(self, dialect: Dialect) -> &'static [(Self, &'static str)] {
        match (dialect, self) {
            (Dialect::Postgres | Dialect::Sqlite, Int) => {
                &[(Int, "999 - $"), (BigInt, "999 - $"), (ShortVarchar, "'v' || $")]
            }
            (_, BigInt) => &[(Int, "$ % 1000")],
            (Dialect::Postgres, ShortVarchar | LongVarchar | Text) => &[
                (ShortVarchar, "left($, 11) || 'x'"),
                (Text, "$ || 'y'"),
                (Int, "substring($ FROM '[0-9]{1,3}')::integer"),
            ],
            (Dialect::Postgres, Date) => &[(Date, "$ + 1"), (LongVarchar, "$::text")],
            (Dialect::Postgres, Decimal | WideDecimal) => &[(Int, "$"), (WideDecimal, "$ + 0.1")],
            (Dialect::Postgres, Enum | Composite) => &[(Text, "$::text")],
            (Dialect::Postgres, Domain) => &[(Int, "$ + 1")],
            (Dialect::Mysql, Int | Date) => &[(ShortVarchar, "$")],
            (Dialect::Mysql, LongVarchar | Text) => &[(ShortVarchar, "left($, 12)")],
            (Dialect::Mysql, Decimal | WideDecimal) => &[(Int, "$")],
            (Dialect::Sqlite, ShortVarchar | LongVarchar | Text) => {
                &[(Text, "$ || 'y'"), (Int, "CAST(substr($, 2) AS integer)")]
            }
            (Dialect::Sqlite, Date) => &[(Text, "$")],
            (Dialect::Mysql | Dialect::Sqlite, _) => &[],
        }
    }
}
