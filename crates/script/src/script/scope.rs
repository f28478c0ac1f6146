//! What the names in a script mean, for the record that it is compiled for.

use std::collections::HashSet;

use afterimage_formats::sqdata::header::{TAGS, Tag};
use afterimage_model::Type;

use super::{Program, Script, Subject};
use crate::diagnostic::{Checked, Diagnostic};
use crate::expression::{Expr, FINEST, Input, Scope, Value, count_arguments};
use crate::names::{MissingNames, Name, columns, position};
use crate::syntax::tree::{Expression, FieldRef, Form};

const TEXT: Type = Type::Text(None);

pub(super) struct ScriptScope<'a> {
    pub script: &'a Script,
    /// `None` to check the names alone.
    pub subject: Option<Subject<'a>>,
    pub missing: &'a mut MissingNames,
    pub program: Program,
    /// The slots that some statement so far assigns to.
    pub assigned: HashSet<usize>,
    /// The record's columns that were read since this was last emptied.
    pub read: Vec<usize>,
    /// The procedures being compiled, and how many blocks deep we are.
    pub callers: Vec<usize>,
    pub depth: usize,
}

/// Where a variable or a field is kept.
pub(super) enum Place {
    Variable(usize),
    Column(usize, Type),
    /// A column of another description than the record's.
    Described(usize, usize),
    /// A column that is not known yet.
    Unseen,
    Unavailable(Diagnostic),
}

impl ScriptScope<'_> {
    fn tag(&self, tag: Tag) -> (Expr, Type) {
        let subject = self.subject.filter(|it| it.has_its_schema || tag == Tag::Alias);
        let expr = match (tag, subject) {
            (Tag::ObjectName, Some(it)) => Expr::text(&it.table.name.to_string()),
            (Tag::Alias, Some(Subject { description: Some(at), .. })) => {
                Expr::text(&self.script.descriptions[at].alias.text)
            }
            _ => Expr::Input(Input::Tag(tag)),
        };
        (expr, if tag == Tag::Seq { Type::BigInt } else { TEXT })
    }

    pub fn own_description(&self) -> Option<usize> {
        self.subject?.description
    }

    pub fn place(&mut self, field: &FieldRef) -> Checked<Place> {
        let (script, name) = (self.script, &field.name);
        field.datastore.iter().try_for_each(|store| script.check_datastore(store))?;
        let Some(owner) = &field.owner else { return self.unqualified(name) };
        match (script.description_named(owner), self.subject) {
            (Ok(description), _) => {
                let names = columns(&script.descriptions[description].table);
                let column = name.among(names, &format!("{} has no field", owner.text))?;
                Ok(self.described(description, column))
            }
            (Err(diagnostic), _) if script.selects_tables() => Err(diagnostic),
            (_, Some(Subject { table, .. })) if !owner.is(&table.name.table) => {
                Ok(Place::Unavailable(self.foreign(field)))
            }
            _ => Ok(self.undescribed(name)),
        }
    }

    fn unqualified(&mut self, name: &Name) -> Checked<Place> {
        let script = self.script;
        let variables = script.variables.iter().map(|it| it.name.text.as_str());
        if let Some(variable) = position(&name.text, variables.clone()) {
            return Ok(Place::Variable(variable));
        } else if !script.selects_tables() {
            return Ok(self.undescribed(name));
        }
        let owners = script.descriptions.iter().enumerate();
        let owners =
            owners.filter_map(|(at, it)| Some((at, position(&name.text, columns(&it.table))?)));
        let owners: Vec<_> = owners.collect();
        let own = owners.iter().find(|(at, _)| Some(*at) == self.own_description());
        let is_in_target = owners.iter().any(|&(at, _)| !script.descriptions[at].is_source);
        match (own, &owners[..]) {
            (_, []) => {
                let fields = script.descriptions.iter().flat_map(|it| columns(&it.table));
                Err(name.unknown(variables.chain(fields), "there is no variable or field named"))
            }
            (_, [(first, _), _, ..]) if is_in_target => {
                let fix = format!("write {}.{}", script.descriptions[*first].alias.text, name.text);
                Err(name.span.error("several descriptions have a field of this name", fix))
            }
            (Some(&(description, column)), _) | (None, &[(description, column), ..]) => {
                Ok(self.described(description, column))
            }
        }
    }

    fn described(&self, description: usize, column: usize) -> Place {
        match self.subject.filter(|it| it.description == Some(description)) {
            Some(subject) => Place::Column(column, subject.table.columns[column].ty),
            None => Place::Described(description, column),
        }
    }

    fn undescribed(&mut self, name: &Name) -> Place {
        let Some(Subject { table, .. }) = self.subject else { return Place::Unseen };
        let found = self.missing.column(name, table);
        found.map_or(Place::Unseen, |column| Place::Column(column, table.columns[column].ty))
    }

    pub fn foreign(&self, field: &FieldRef) -> Diagnostic {
        let table = self.subject.map(|it| it.table.name.to_string()).unwrap_or_default();
        field.span.error(
            format!("a record of {table} has no such field, and nothing has assigned to it"),
            "assign to it first, or test which table it is with RECNAME or DB2TBLNAME",
        )
    }
}

impl Scope for ScriptScope<'_> {
    const FUNCTIONS: &'static [&'static str] = &[
        "CDC_METADATA",
        "CDCBEFORE",
        "CDCOP",
        "CDCSTCK",
        "CDCTSTMP",
        "CDCEPOCH",
        "CDCUOW",
        "CDCUID",
        "DB2TBLNAME",
        "DB2QUAL",
        "RECNAME",
    ];

    fn field(&mut self, field: &FieldRef) -> Checked<(Expr, Type)> {
        let place = self.place(field)?;
        let is_source = |at: usize| self.script.descriptions[at].is_source;
        let has_no_past = matches!(place, Place::Variable(_))
            || matches!(place, Place::Described(at, _) if !is_source(at));
        if field.is_before && has_no_past {
            return Err(field
                .span
                .error("only a source's field has a before image", "leave it out"));
        }
        Ok(match place {
            Place::Variable(variable) => (Expr::Input(Input::Variable(variable)), TEXT),
            Place::Column(column, ty) => {
                self.read.push(column);
                self.program.needs_whole_rows |=
                    self.subject.is_some_and(|it| !it.table.key.contains(&column));
                (
                    Expr::Input(if field.is_before {
                        Input::Before(column)
                    } else {
                        Input::Column(column)
                    }),
                    ty,
                )
            }
            Place::Described(description, column) => {
                let slot = self.script.slots(description).start + column;
                let ty = self.script.descriptions[description].table.columns[column].ty;
                if self.subject.is_none() || self.assigned.contains(&slot) && !field.is_before {
                    (Expr::Input(Input::Slot(slot)), ty)
                } else {
                    (Expr::Unavailable(self.foreign(field)), ty)
                }
            }
            Place::Unseen => (Expr::Constant(Value::Absent), Type::Untyped),
            Place::Unavailable(diagnostic) => (Expr::Unavailable(diagnostic), Type::Untyped),
        })
    }

    fn call(&mut self, name: &Name, arguments: &[Expression]) -> Checked<(Expr, Type)> {
        let function = name.text.to_uppercase();
        let least = usize::from(matches!(&*function, "CDC_METADATA" | "CDCBEFORE"));
        count_arguments(name, arguments.len(), least..=1)?;
        match (&*function, arguments) {
            ("CDC_METADATA", [tag]) => {
                let names = TAGS.iter().map(|(name, _)| *name);
                return Ok(self.tag(TAGS[word(tag)?.among(names, "there is no tag named")?].1));
            }
            ("CDCBEFORE", [Expression { form: Form::Field(field), .. }]) => {
                return self.field(&FieldRef { is_before: true, ..field.clone() });
            }
            ("CDCBEFORE", [other]) => return Err(other.span.error("expected a field", "name one")),
            (_, [datastore]) => self.script.check_datastore(&word(datastore)?)?,
            _ => {}
        }
        let known =
            |text: Option<&str>| (text.map_or(Expr::Constant(Value::Absent), Expr::text), TEXT);
        let table = self.subject.map(|it| &it.table.name);
        Ok(match &*function {
            "CDCOP" => self.tag(Tag::ChangeOp),
            "CDCSTCK" => self.tag(Tag::Stck),
            "CDCUOW" => self.tag(Tag::Uow),
            "CDCUID" => self.tag(Tag::Userid),
            "CDCTSTMP" => (Expr::Input(Input::CommitTime(FINEST)), Type::Timestamp(FINEST)),
            "CDCEPOCH" => (Expr::Input(Input::CommitSeconds), Type::BigInt),
            "DB2QUAL" => {
                known(self.subject.filter(|it| it.has_its_schema).map(|it| &*it.table.name.schema))
            }
            "RECNAME" if self.own_description().is_some() => self.tag(Tag::Alias),
            _ => known(table.map(|name| &*name.table)),
        })
    }

    /// The vendor's scripts test for an update with R unless they set the letters.
    fn reword(&self, left: &Expr, right: &mut Expr) {
        if let (Expr::Input(Input::Tag(Tag::ChangeOp)), Expr::Constant(value)) = (left, &*right)
            && let (Some("R"), Some(letter)) = (value.cell().value(), &self.script.update_letter)
        {
            *right = Expr::text(letter);
        }
    }
}

pub(super) fn word(argument: &Expression) -> Checked<Name> {
    argument.word().ok_or_else(|| argument.span.error("expected a name", "write one here"))
}
