//! Works out what an `ALTER TABLE` makes of a table, and whether its rows stay as they were.

use afterimage_model::{Cell, Result, Row};
use tracing::warn;

use super::state::{MysqlColumn, MysqlTable, is_same_column};
use super::{MysqlSource, filling};
use crate::connection::Flavor;
use crate::kind::Kind;
use crate::syntax::{Clause, ColumnSpec, Generated, SqlMode};

/// The session that ran the statement.
#[derive(Clone, Copy)]
pub(super) struct StatementSession {
    pub mode: SqlMode,
    pub time: u32,
}

/// The error says why a copy cannot follow the statement.
type Followable<T> = Result<T, String>;

struct TableEditor<'a> {
    old: &'a MysqlTable,
    new: MysqlTable,
    mode: SqlMode,
    flavor: Flavor,
    /// Whether a `TIMESTAMP` is like other columns when it says nothing of NULL and defaults.
    has_plain_timestamps: bool,
    added: Vec<&'a ColumnSpec>,
}

/// Returns the new table, and what its older rows hold in the added columns.
pub(super) fn apply(
    source: &mut MysqlSource,
    old: &MysqlTable,
    clauses: &[Clause],
    session: StatementSession,
) -> Result<Followable<(MysqlTable, Row)>> {
    let has_plain_timestamps =
        source.sql.row("SELECT @@global.explicit_defaults_for_timestamp + 0")?.text(0) == "1";
    let (new, mode, flavor) = (old.clone(), session.mode, source.sql.flavor);
    let mut editor =
        TableEditor { old, new, mode, flavor, has_plain_timestamps, added: Vec::new() };
    Ok(editor.apply(clauses).and_then(|()| {
        let mut filling = Row::default();
        for field in &editor.new.columns {
            match editor.added.iter().find(|column| column.name == field.name) {
                Some(column) => {
                    filling::push(source, &mut filling, &editor.new, field, column, session.time)?
                }
                None => filling.push(Cell::Absent),
            }
        }
        Ok((editor.new, filling))
    }))
}

impl<'a> TableEditor<'a> {
    /// The server does a statement's drops and options first, wherever they stand in it.
    fn apply(&mut self, clauses: &'a [Clause]) -> Followable<()> {
        for clause in clauses {
            match clause {
                Clause::Obstacle(why) => return Err((*why).to_owned()),
                Clause::Drop(name) => {
                    self.new.columns.retain(|field| !is_same_column(&field.name, name));
                    self.new.omitted.retain(|omitted| !is_same_column(omitted, name));
                }
                Clause::DefaultCharset(charset) | Clause::ConvertCharset(charset) => {
                    self.new.charset.clone_from(charset);
                }
                _ => {}
            }
        }
        for clause in clauses {
            match clause {
                Clause::Add(column) => self.add(column)?,
                Clause::Redefine(name, _) | Clause::NewDefault(name)
                    if self.adds(clauses, name) =>
                {
                    return Err(filling::unknown(name));
                }
                Clause::Redefine(name, column) => self.redefine(name, column)?,
                Clause::ConvertCharset(charset) => {
                    let texts =
                        self.new.columns.iter_mut().filter_map(|field| field.charset.as_mut());
                    texts.for_each(|own| own.clone_from(charset));
                }
                _ => {}
            }
        }
        let kept = self
            .new
            .columns
            .iter()
            .filter_map(|is| Some((&self.old.columns[self.old.position_of(&is.name)?], is)));
        kept.into_iter().try_for_each(|(was, is)| self.check_values_are_kept(was, is))
    }

    fn adds(&self, clauses: &[Clause], name: &str) -> bool {
        let is_it =
            |clause: &Clause| matches!(clause, Clause::Add(it) if is_same_column(&it.name, name));
        self.old.position_of(name).is_none() && clauses.iter().any(is_it)
    }

    fn add(&mut self, column: &'a ColumnSpec) -> Followable<()> {
        let name = &column.name;
        if self.new.position_of(name).is_some() || self.is_omitted(name) {
            // Only `IF NOT EXISTS` gets this far.
            return Ok(());
        }
        if self.old.position_of(name).is_some() {
            return Err(format!("its column {name} is replaced by another of that name"));
        }
        if column.generated == Some(Generated::Virtual) {
            warn!("{}: leaving out the virtual column {name}", self.new.name);
            self.new.omitted.push(name.clone());
            return Ok(());
        }
        let field = self.field(column)?;
        let has_implied_default =
            !self.has_plain_timestamps && !field.nullable && column.default.is_none();
        if has_implied_default && matches!(field.kind, Kind::Timestamp(_)) {
            return Err(filling::unknown(name));
        }
        self.new.columns.push(field);
        self.added.push(column);
        Ok(())
    }

    fn redefine(&mut self, name: &str, column: &ColumnSpec) -> Followable<()> {
        let position = self.new.position_of(name);
        if position.is_none() && !self.is_omitted(name) {
            // Only `IF EXISTS` gets this far.
            return Ok(());
        }
        if !is_same_column(name, &column.name) {
            return Err(format!("its column {name} is renamed to {}", column.name));
        }
        match (position, column.generated) {
            (None, Some(Generated::Virtual)) => Ok(()),
            (Some(position), None) => {
                let (field, was) = (self.field(column)?, &self.new.columns[position]);
                // A primary key's column is NOT NULL without saying so.
                let nullable = field.nullable && (was.nullable || !self.new.is_key(was));
                self.new.columns[position] =
                    MysqlColumn { name: was.name.clone(), nullable, ..field };
                Ok(())
            }
            _ => Err(format!("its column {name} is computed anew, unlogged")),
        }
    }

    fn is_omitted(&self, name: &str) -> bool {
        self.new.omitted.iter().any(|omitted| is_same_column(omitted, name))
    }

    fn field(&self, column: &ColumnSpec) -> Followable<MysqlColumn> {
        if column.primary_key {
            return Err("its key has changed".to_owned());
        }
        let (kind, charset) = match &column.kind {
            Kind::Json if self.flavor == Flavor::MariaDb => {
                (Kind::Text { bytes: u32::MAX }, "utf8mb4")
            }
            kind => (kind.clone(), column.charset.as_deref().unwrap_or(&self.new.charset)),
        };
        let is_required = column.auto_increment
            || (matches!(kind, Kind::Timestamp(_)) && !self.has_plain_timestamps);
        Ok(MysqlColumn {
            name: column.name.clone(),
            charset: kind.has_charset().then(|| charset.to_owned()),
            kind,
            nullable: column.nullable.unwrap_or(!is_required),
            auto_increment: column.auto_increment,
            computed: column.generated.is_some(),
        })
    }

    /// In a strict session, the statement would have failed rather than change some values.
    fn check_values_are_kept(&self, was: &MysqlColumn, is: &MysqlColumn) -> Followable<()> {
        let is_strict = self.mode.has(SqlMode::STRICT);
        let is_binary = |field: &MysqlColumn| field.charset.as_deref() == Some("binary");
        // MariaDB does not convert labels, so a value may no longer match its own.
        let has_foreign_labels = matches!(&is.kind, Kind::Enum(labels) | Kind::Set(labels) if !labels.concat().is_ascii());
        let recodes_safely =
            is_strict || (is.charset.as_deref() == Some("utf8mb4") && !has_foreign_labels);
        let replaces_nulls =
            !is_strict || is.auto_increment || matches!(is.kind, Kind::Timestamp(_));
        let change = if !was.kind.fits_in(&is.kind) {
            "has a new type that is not a widening"
        } else if was.charset != is.charset && (!recodes_safely || is_binary(was) || is_binary(is))
        {
            "has a new character set that may lack some characters"
        } else if was.nullable && !is.nullable && replaces_nulls {
            "is now NOT NULL, which may have replaced its NULLs"
        } else if is.auto_increment
            && !was.auto_increment
            && !self.mode.has(SqlMode::NO_AUTO_VALUE_ON_ZERO)
        {
            "is now AUTO_INCREMENT, which may have renumbered a row"
        } else if self.new.columns.iter().any(|field| field.computed) && !computes_alike(was, is) {
            "has a new type, which may have changed a stored generated column, unlogged"
        } else {
            return Ok(());
        };
        Err(format!("its column {} {change}", is.name))
    }
}

/// Whether any expression gives the same result from the widened column.
fn computes_alike(was: &MysqlColumn, is: &MysqlColumn) -> bool {
    use Kind::{Blob, Signed, Text, Unsigned, Varchar};
    was.charset == is.charset
        && match (&was.kind, &is.kind) {
            (Signed { .. }, Signed { .. }) | (Unsigned { .. }, Unsigned { .. }) => true,
            (Varchar(_) | Text { .. } | Blob { .. }, _) => true,
            (narrow, wide) => narrow == wide,
        }
}
