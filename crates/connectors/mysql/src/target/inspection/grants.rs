//! What an account may do. Only `SHOW GRANTS` includes what its roles give it.

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, Result};

use crate::address::Address;
use crate::connection::Connection;
use crate::quote::{identifier, literal};

const DATABASE_ACCESS_DENIED: &str = "1044";

pub(crate) struct Grants {
    /// As SQL.
    account: String,
    /// As SQL. A server heeds only one spelling of a name with `_`, so one in use is kept.
    database: String,
    grants: Vec<Grant>,
}

struct Grant {
    privileges: Vec<String>,
    level: Level,
}

enum Level {
    Server,
    Database,
    Table(String),
}

/// Connects to `information_schema` instead, if `error` says that the account may log in but not
/// use its database. Its grants can be read from there.
pub(crate) fn connect_outside_database(address: &Address, error: &Error) -> Option<Connection> {
    let elsewhere = Address { database: "information_schema".to_owned(), ..address.clone() };
    (error.code() == Some(DATABASE_ACCESS_DENIED)).then(|| Connection::open(&elsewhere).ok())?
}

impl Grants {
    pub fn read(sql: &mut Connection, database: &str) -> Result<Self> {
        let current = sql.row("SELECT CURRENT_USER()")?;
        let (user, host) = current.text(0).rsplit_once('@').unwrap_or((current.text(0), "%"));
        let account = format!("{}@{}", literal(user), literal(host));
        let mut found = Self { account, database: identifier(database), grants: Vec::new() };
        let fold = |name: &str| if sql.folds_names { name.to_lowercase() } else { name.to_owned() };
        let database = fold(database);
        for row in sql.rows("SHOW GRANTS")? {
            found.add(row.text(0), &database);
        }
        Ok(found)
    }

    /// It passes over the grants of roles, and those on other databases.
    fn add(&mut self, line: &str, database: &str) -> Option<()> {
        let (privileges, object) = line.strip_prefix("GRANT ")?.split_once(" ON ")?;
        let level = if object.starts_with("*.*") {
            Level::Server
        } else {
            let (pattern, rest) = unquote(object)?;
            if pattern.replace('\\', "") == database && rest.starts_with(".*") {
                self.database = identifier(&pattern);
            }
            match unquote(rest.strip_prefix('.')?) {
                Some((table, _)) => (pattern == database).then_some(Level::Table(table))?,
                None => {
                    is_like(pattern.as_bytes(), database.as_bytes()).then_some(Level::Database)?
                }
            }
        };
        let privileges = privileges.split(',').map(|it| it.trim().to_owned()).collect();
        self.grants.push(Grant { privileges, level });
        Some(())
    }

    fn has(&self, privilege: &str, covers: impl Fn(&Level) -> bool) -> bool {
        let mut held =
            self.grants.iter().filter(|it| covers(&it.level)).flat_map(|it| &it.privileges);
        held.any(|held| held == privilege || held == "ALL PRIVILEGES")
    }

    pub fn has_on_server(&self, any_of: &[&str]) -> bool {
        any_of.iter().any(|privilege| self.has(privilege, |level| matches!(level, Level::Server)))
    }

    /// The first of `any_of` is the one to grant.
    pub fn lacking_on_server(&self, any_of: &[&str]) -> Option<Finding> {
        (!self.has_on_server(any_of)).then(|| self.lack(any_of[0], "*"))
    }

    /// On a table, or with `None` on the whole database, which is what the remedy grants.
    pub fn lacking(&self, all_of: &[&str], table: Option<&str>) -> Option<Finding> {
        let covers = |level: &Level| !matches!(level, Level::Table(it) if Some(&**it) != table);
        let lacking = Vec::from_iter(all_of.iter().copied().filter(|it| !self.has(it, covers)));
        (!lacking.is_empty()).then(|| self.lack(&lacking.join(", "), &self.database))
    }

    fn lack(&self, privileges: &str, database: &str) -> Finding {
        let account = &self.account;
        Finding::new(format!("the account {account} lacks {privileges} on {database}.*"))
            .sql(format!("GRANT {privileges} ON {database}.* TO {account};"))
    }
}

/// The name in backticks that `text` starts with, and the rest.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (name, rest) = text.strip_prefix('`')?.split_once('`')?;
    Some(match unquote(rest) {
        Some((more, rest)) => (format!("{name}`{more}"), rest),
        None => (name.to_owned(), rest),
    })
}

fn is_like(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([b'%', rest @ ..], _) => (0..=text.len()).any(|skipped| is_like(rest, &text[skipped..])),
        ([b'_', rest @ ..], [_, text @ ..]) => is_like(rest, text),
        ([b'\\', wanted, rest @ ..] | [wanted, rest @ ..], [found, text @ ..]) => {
            wanted == found && is_like(rest, text)
        }
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[test]
fn a_grant_reaches_the_databases_that_its_pattern_matches() {
    let may_select = |object: &str, table| {
        let mut grants = Grants { account: String::new(), database: String::new(), grants: vec![] };
        grants.add(&format!("GRANT INSERT, SELECT ON {object} TO `u`@`%`"), "my_shop");
        grants.lacking(&["SELECT"], table).is_none()
    };
    for object in ["*.*", "`my_shop`.*", r"`my\_shop`.*", "`my%`.*", "`my_shop`.`a``b`"] {
        assert!(may_select(object, Some("a`b")), "{object}");
    }
    for object in ["`my`.*", r"`my\%`.*", "`my_shop`.`item`", "PROCEDURE `my_shop`.`p`"] {
        assert!(!may_select(object, None), "{object}");
    }
}
