//! Which connector wrote a message. They encode some types differently.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Connector {
    #[default]
    Unknown,
    /// Our own writer.
    Afterimage,
    Postgres,
    /// Also MariaDB's.
    Mysql,
    SqlServer,
    Oracle,
    Db2,
}

impl Connector {
    /// By the name in `source.connector`.
    pub fn named(name: &str) -> Self {
        match name {
            "afterimage" => Self::Afterimage,
            "postgresql" => Self::Postgres,
            "mysql" | "mariadb" => Self::Mysql,
            "sqlserver" => Self::SqlServer,
            "oracle" => Self::Oracle,
            "db2" => Self::Db2,
            _ => Self::Unknown,
        }
    }

    /// Whether its deletes carry only values that the row had. PostgreSQL's fills the columns that
    /// were not logged with nulls, zeros and defaults.
    pub fn has_true_before_images(self) -> bool {
        matches!(self, Self::Afterimage | Self::Mysql | Self::SqlServer | Self::Db2)
    }
}
