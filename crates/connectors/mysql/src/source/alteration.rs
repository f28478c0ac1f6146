//! Works out what an `ALTER TABLE` makes of a table, and whether its rows stay as they were.

use afterimage_capture::Doubt;
use afterimage_model::{Cell, Result, Row};
use tracing::warn;

use super::state::{MysqlColumn, MysqlTable, is_same_column};
use super::{MysqlSource, filling};
use crate::connection::Flavor;
use crate::kind::Kind;
use crate::syntax::{Clause, ColumnSpec, Generated, Reference, SqlMode};

/// The session that ran the statement.
#[derive(Clone, Copy)]
pub(super) struct StatementSession {
    pub mode: SqlMode,
    pub time: u32,
}

/// A table after a statement.
pub(super) struct Altered {
    pub table: MysqlTable,
    /// What its older rows hold in the added columns, where that is known.
    pub filling: Row,
    /// Why its rows may have changed.
    pub doubts: Vec<Doubt>,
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
    follows_cascades: bool,
    /// The added columns whose defaults are as the statement gives them.
    added: Vec<&'a ColumnSpec>,
    doubts: Vec<Doubt>,
}

/// `old` has the names that the statement gives its columns.
pub(super) fn apply(
    source: &mut MysqlSource,
    old: &MysqlTable,
    clauses: &[Clause],
    session: StatementSession,
    follows_cascades: bool,
) -> Result<Followable<Altered>> {
    let has_plain_timestamps =
        source.sql.row("SELECT @@global.explicit_defaults_for_timestamp + 0")?.text(0) == "1";
    let (new, mode, flavor) = (old.clone(), session.mode, source.sql.flavor);
    let (added, doubts) = Default::default();
    let mut editor = TableEditor {
        old,
        new,
        mode,
        flavor,
        has_plain_timestamps,
        follows_cascades,
        added,
        doubts,
    };
    Ok(editor.apply(clauses).map(|()| {
        let TableEditor { new: table, added, mut doubts, .. } = editor;
        let mut filling = Row::default();
        for field in &table.columns {
            let column = added.iter().find(|column| column.name == field.name);
            let is_filled = column.is_some_and(|column| {
                filling::push(source, &mut filling, &table, field, column, session.time).is_some()
            });
            if !is_filled {
                filling.push(Cell::Absent);
            }
            if !is_filled && old.position_of(&field.name).is_none() {
                doubts.push(Doubt::values(filling::unknown(&field.name)));
            }
        }
        Altered { table, filling, doubts }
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
                Clause::DropConstraint(name) => self.drop_reference(name)?,
                Clause::DefaultCharset(charset) | Clause::ConvertCharset(charset) => {
                    self.new.charset.clone_from(charset);
                }
                _ => {}
            }
        }
        for clause in clauses {
            match clause {
                Clause::Add(column) => self.add(column)?,
                Clause::Redefine(name, _) if self.adds(clauses, name) => {
                    return Err(filling::unknown(name));
                }
                Clause::Redefine(_, column) => self.redefine(column)?,
                Clause::AddReference(reference) => self.add_reference(reference)?,
                Clause::ConvertCharset(charset) => {
                    let texts =
                        self.new.columns.iter_mut().filter_map(|field| field.charset.as_mut());
                    texts.for_each(|own| own.clone_from(charset));
                }
                _ => {}
            }
        }
        let has_new_default = |column: &&ColumnSpec| {
            let is_it = |it: &Clause| matches!(it, Clause::NewDefault(name) if is_same_column(name, &column.name));
            clauses.iter().any(is_it)
        };
        self.added.retain(|column| !has_new_default(column));
        let old = |is: &MysqlColumn| Some(&self.old.columns[self.old.position_of(&is.name)?]);
        let doubts = self.new.columns.iter().filter_map(|is| self.doubt_values(old(is)?, is));
        self.doubts.extend(Vec::from_iter(doubts));
        Ok(())
    }

    fn add_reference(&mut self, reference: &Reference) -> Followable<()> {
        if reference.is_inline && self.flavor == Flavor::MySql {
            // Version 8 ignores it, and version 9 does not.
            let cause = "the log does not say whether it has gained a foreign key";
            return if self.follows_cascades { Err(cause.to_owned()) } else { Ok(()) };
        }
        let references = self.new.references.get_or_insert_default();
        // Only `IF NOT EXISTS` repeats a name.
        if reference.name.is_none() || references.iter().all(|it| it.name != reference.name) {
            references.push(reference.clone());
        }
        Ok(())
    }

    fn drop_reference(&mut self, name: &str) -> Followable<()> {
        let Some(references) = &mut self.new.references else { return Ok(()) };
        let is_it = |it: &Reference| it.name.as_ref().is_some_and(|it| is_same_column(it, name));
        if let Some(at) = references.iter().position(is_it) {
            references.remove(at);
        } else if self.follows_cascades && references.iter().any(|it| it.name.is_none()) {
            return Err(
                "it may have lost a foreign key whose name the log does not give".to_owned()
            );
        }
        Ok(())
    }

    fn adds(&self, clauses: &[Clause], name: &str) -> bool {
        let is_it =
            |clause: &Clause| matches!(clause, Clause::Add(it) if is_same_column(&it.name, name));
        let is_renamed = clauses.iter().filter_map(Clause::rename).any(|(old, _)| old == name);
        self.old.position_of(name).is_none() && !is_renamed && clauses.iter().any(is_it)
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
        if !(has_implied_default && matches!(field.kind, Kind::Timestamp(_))) {
            self.added.push(column);
        }
        self.new.columns.push(field);
        Ok(())
    }

    fn redefine(&mut self, column: &ColumnSpec) -> Followable<()> {
        let (name, position) = (&column.name, self.new.position_of(&column.name));
        if position.is_none() && !self.is_omitted(name) {
            // Only `IF EXISTS` gets this far.
            return Ok(());
        }
        match (position, column.generated) {
            (None, Some(Generated::Virtual)) => Ok(()),
            (Some(position), None) => {
                let (field, was) = (self.field(column)?, &self.new.columns[position]);
                // A primary key's column is NOT NULL without saying so.
                let nullable = field.nullable && (was.nullable || !self.new.is_key(was));
                let (name, unusual_values) = (was.name.clone(), was.unusual_values.clone());
                self.new.columns[position] =
                    MysqlColumn { name, nullable, unusual_values, ..field };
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
            unusual_values: Default::default(),
        })
    }

    /// In a strict session, the statement would have failed rather than change some values.
    fn doubt_values(&self, was: &MysqlColumn, is: &MysqlColumn) -> Option<Doubt> {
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
            return None;
        };
        let cause = format!("its column {} {change}", is.name);
        let has_computed_key = self.new.key_columns().any(|column| column.computed);
        Some(if self.new.is_key(is) || has_computed_key {
            Doubt::rows(cause)
        } else {
            Doubt::values(cause)
        })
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
