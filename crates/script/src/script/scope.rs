//! What the names in a script mean, for the record that it is compiled for.

use std::collections::HashSet;

use afterimage_formats::sqdata::header::{TAGS, Tag};
use afterimage_model::Type;

use super::{Program, Script, Subject};
use crate::diagnostic::{Checked, Diagnostic, Span};
use crate::expression::{Expr, FINEST, Input, Scope, Typed, Value, count_arguments};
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
    /// The slots that have a value from `INITIALIZE` or `CLEAR_RECORD`.
    pub preset: HashSet<usize>,
    /// Each slot that a step changes, in the order of the steps.
    pub written: Vec<usize>,
    /// The arrays of the `NORM`s around the statement at hand, from the outermost.
    pub open_arrays: Vec<usize>,
    /// The record's columns that were read since this was last emptied.
    pub read: Vec<usize>,
    /// The procedures being compiled, and how many blocks deep we are.
    pub callers: Vec<usize>,
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Where a variable or a field is kept.
pub(super) enum Place {
    Variable(usize),
    Column(usize, Type),
    /// As in [`Input::Occurrence`].
    Occurrence(usize, usize, Type),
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

    pub fn has_value(&self, slot: usize) -> bool {
        self.assigned.contains(&slot) || self.preset.contains(&slot)
    }

    /// What `NORM` sends for an update is found by running its procedure on each image by itself.
    pub fn check_outside_norm(&self, span: Span) -> Checked<()> {
        if self.open_arrays.is_empty() {
            return Ok(());
        }
        Err(span.error("NORM's procedure cannot read the before image", "test it before NORM"))
    }

    pub fn place(&mut self, field: &FieldRef, access: Access) -> Checked<Place> {
        let (script, name) = (self.script, &field.name);
        field.datastore.iter().try_for_each(|store| script.check_datastore(store))?;
        let Some(owner) = &field.owner else { return self.unqualified(field, access) };
        match (script.descriptions_named(owner), self.subject) {
            (Ok(named), _) => self.qualified(field, &named, access),
            (Err(diagnostic), _) if script.selects_tables() => Err(diagnostic),
            (_, Some(Subject { table, .. })) if !owner.is(&table.name.table) => {
                Ok(Place::Unavailable(self.foreign(field)))
            }
            _ => Ok(self.undescribed(name)),
        }
    }

    /// Where the source and a target have an alias in common, it is the target's that is written.
    fn qualified(&self, field: &FieldRef, named: &[usize], access: Access) -> Checked<Place> {
        let (descriptions, name, own) =
            (&self.script.descriptions, &field.name, self.own_description());
        let may_be_own = access == Access::Read && own.is_some_and(|own| named.contains(&own));
        if let Some(place) = self.in_occurrence(&name.text).filter(|_| may_be_own) {
            return Ok(place);
        }
        let owners =
            named.iter().filter_map(|&at| Some((at, descriptions[at].column_named(&name.text)?)));
        let rank = |&(at, _): &(usize, usize)| {
            (descriptions[at].is_source == (access == Access::Write), Some(at) != own)
        };
        let place = owners.min_by_key(rank).map(|(at, column)| self.described(at, column));
        place.or_else(|| self.in_closed_array(field, named.iter().copied())).ok_or_else(|| {
            let names = named.iter().flat_map(|&at| columns(&descriptions[at].table));
            name.unknown(names, &format!("{} has no field", descriptions[named[0]].alias.text))
        })
    }

    fn unqualified(&mut self, field: &FieldRef, access: Access) -> Checked<Place> {
        let (script, name) = (self.script, &field.name);
        let variables = script.variables.iter().map(|it| it.name.text.as_str());
        if let Some(variable) = position(&name.text, variables.clone()) {
            return Ok(Place::Variable(variable));
        } else if !script.selects_tables() {
            return Ok(self.undescribed(name));
        } else if let Some(place) =
            self.in_occurrence(&name.text).filter(|_| access == Access::Read)
        {
            return Ok(place);
        }
        let owners = script.descriptions.iter().enumerate();
        let owners = owners.filter_map(|(at, it)| Some((at, it.column_named(&name.text)?)));
        let mut owners: Vec<_> = owners.collect();
        // In `EMP_NO = EMP-NO`, the spelling tells a table's column from a copybook's field.
        let is_cobol = |&(at, _): &(usize, usize)| script.descriptions[at].record.is_some();
        if field.has_hyphens && script.has_cobol() {
            owners.retain(is_cobol);
        } else if access == Access::Write && name.text.contains('_') && !owners.iter().all(is_cobol)
        {
            owners.retain(|it| !is_cobol(it));
        }
        let own = owners.iter().find(|(at, _)| Some(*at) == self.own_description());
        let is_in_target = owners.iter().any(|&(at, _)| !script.descriptions[at].is_source);
        let in_array = || self.in_closed_array(field, 0..script.descriptions.len());
        match (own, &owners[..]) {
            (_, []) => in_array().ok_or_else(|| {
                let fields = script.descriptions.iter().flat_map(|it| columns(&it.table));
                name.unknown(variables.chain(fields), "there is no variable or field named")
            }),
            (_, [(first, _), _, ..]) if is_in_target => {
                if let Some(Place::Unseen) = in_array().filter(|_| access == Access::Read) {
                    return Ok(Place::Unseen);
                }
                let fix = format!("write {}.{}", script.descriptions[*first].alias.text, name.text);
                Err(name.span.error("several descriptions have a field of this name", fix))
            }
            (Some(&(description, column)), _) | (None, &[(description, column), ..]) => {
                Ok(self.described(description, column))
            }
        }
    }

    /// A field of the occurrence that a `NORM` is at. The innermost has the first claim.
    fn in_occurrence(&self, name: &str) -> Option<Place> {
        let arrays = &self.script.descriptions[self.own_description()?].arrays;
        self.open_arrays.iter().enumerate().rev().find_map(|(depth, &array)| {
            let column = arrays[array].column_named(name)?;
            Some(Place::Occurrence(depth, column, arrays[array].table.columns[column].ty))
        })
    }

    /// A field of an array that no `NORM` is going through.
    fn in_closed_array(
        &self,
        field: &FieldRef,
        owners: impl Iterator<Item = usize>,
    ) -> Option<Place> {
        let mut arrays = owners.flat_map(|at| &self.script.descriptions[at].arrays);
        let array = arrays.find(|it| it.column_named(&field.name.text).is_some())?;
        let message = format!("this is a field of the array {}", array.name);
        let diagnostic = field.span.error(message, "read it in a procedure that NORM calls");
        Some(if self.subject.is_some() { Place::Unavailable(diagnostic) } else { Place::Unseen })
    }

    /// Reads a column of the record.
    pub fn column(&mut self, column: usize, is_before: bool) -> (Expr, Type) {
        let table = self.subject.map(|it| it.table);
        self.read.push(column);
        self.program.needs_whole_rows |= table.is_some_and(|it| !it.key.contains(&column));
        let input = if is_before { Input::Before(column) } else { Input::Column(column) };
        (Expr::Input(input), table.map_or(Type::Untyped, |it| it.columns[column].ty))
    }

    /// Reads the field of this name in an occurrence or in the record, if there is one.
    pub fn value_named(&mut self, name: &str, span: Span) -> Option<Typed> {
        let (expr, ty) = match self.in_occurrence(name) {
            Some(Place::Occurrence(depth, column, ty)) => {
                (Expr::Input(Input::Occurrence(depth, column)), ty)
            }
            _ => self.column(position(name, columns(self.subject?.table))?, false),
        };
        Some(Typed { expr, ty, span })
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
        "CDC_TBNAME",
        "GET_RAW_RECORD",
    ];

    fn field(&mut self, field: &FieldRef) -> Checked<(Expr, Type)> {
        let place = self.place(field, Access::Read)?;
        if field.is_before {
            self.check_outside_norm(field.span)?;
        }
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
            Place::Column(column, _) => self.column(column, field.is_before),
            Place::Occurrence(depth, column, ty) => {
                (Expr::Input(Input::Occurrence(depth, column)), ty)
            }
            Place::Described(description, column) => {
                let slot = self.script.slots(description).start + column;
                let ty = self.script.descriptions[description].table.columns[column].ty;
                if self.subject.is_none() || self.has_value(slot) && !field.is_before {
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
        if function == "GET_RAW_RECORD" {
            let message = "GET_RAW_RECORD is not supported outside REMAP";
            return Err(name.span.error(message, "read the record's fields by their names"));
        }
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
        let is_cobol = |at: usize| self.script.descriptions[at].record.is_some();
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
            "CDC_TBNAME" if self.own_description().is_some_and(is_cobol) => self.tag(Tag::Alias),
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
