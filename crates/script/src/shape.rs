//! Mappings to a shape that is dictated by a description, an output schema or a setting.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{Column, Error, Result, Table, TableName, Type};
use afterimage_settings::Settings;

use crate::diagnostic::{Checked, File, Span};
use crate::expression::Fit;
use crate::mapping::{Derivation, Draft, Mapping, OutputColumn};
use crate::names::{MissingColumn, MissingNames, Name, fitness, suggestion};
use crate::settings::{CHAR_PADDING, Case, NAMES_CASE, OUTPUT_SCHEMA, Padding};
use crate::usage::{Part, Usage};

/// `table` with the names, order and types of `defined`, and its key if it has one.
pub fn conform(
    table: &Table,
    defined: &Table,
    span: Span,
    missing: &mut MissingNames,
) -> Checked<Draft> {
    let field = |column: &Column| {
        let name = Name { text: column.name.clone(), span };
        match missing.column(&name, table) {
            Some(from) => OutputColumn {
                column: Column { nullable: table.columns[from].nullable, ..column.clone() },
                derivation: Derivation::Copy(from, Fit::between(table.columns[from].ty, column.ty)),
            },
            None => OutputColumn { column: column.clone(), derivation: Derivation::Absent },
        }
    };
    let fields: Vec<_> = defined.columns.iter().map(field).collect();
    let inherited = table.key.iter().map(|&from| {
        let copies =
            |it: &OutputColumn| matches!(it.derivation, Derivation::Copy(at, _) if at == from);
        fields.iter().position(copies).ok_or_else(|| {
            let column = &table.columns[from].name;
            let message = format!("this leaves out {column}, of the key of {}", table.name);
            span.error(message, "add the column, or give the definition a key")
        })
    });
    let key = if defined.key.is_empty() { inherited.collect() } else { Ok(defined.key.clone()) }?;
    let named = if defined.name.schema.is_empty() { table } else { defined };
    Ok(Draft { name: TableName::new(&named.name.schema, &defined.name.table), fields, key })
}

/// The last steps for every table: `output.schema`, then `names.case` and `char.padding`.
pub struct OutputShape {
    schema: Option<Vec<Table>>,
    case: Option<fn(&str) -> String>,
    trims: bool,
    usage: Arc<Usage>,
}

impl OutputShape {
    pub fn new(settings: &Settings, output_schema: &Schemas, usage: Arc<Usage>) -> Self {
        Self {
            schema: settings.is_given(&OUTPUT_SCHEMA).then(|| output_schema.tables().collect()),
            case: match settings.choice(&NAMES_CASE) {
                Case::Upper => Some(str::to_uppercase),
                Case::Lower => Some(str::to_lowercase),
                Case::Keep => None,
            },
            trims: matches!(settings.choice(&CHAR_PADDING), Padding::Trim),
            usage,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.schema.is_none() && self.case.is_none() && !self.trims
    }

    /// A name in the letter case that the settings ask for.
    pub fn in_case(&self, name: &str) -> String {
        self.case.unwrap_or(str::to_owned)(name)
    }

    /// With an output schema it may leave out columns, or change their types.
    pub fn has_schema(&self) -> bool {
        self.schema.is_some()
    }

    /// Whether `char.padding` has been asked to trim, and has found no `CHAR` column so far.
    pub fn trims_nothing(&self) -> bool {
        self.trims && !self.usage.has_matched(Part::CharPadding)
    }

    pub fn bind(
        &self,
        table: &Arc<Table>,
        missing: &mut Vec<MissingColumn>,
    ) -> Result<Vec<Mapping>> {
        let (mut steps, span) = (Vec::<Mapping>::new(), Span::default());
        if let Some(definitions) = &self.schema {
            let (file, mut lacking) = (File::new(OUTPUT_SCHEMA.key, ""), MissingNames::default());
            let fitting =
                definitions.iter().filter_map(|it| Some((fitness(&it.name, &table.name)?, it)));
            let (_, defined) = fitting.max_by_key(|(fitness, _)| *fitness).ok_or_else(|| {
                let names = definitions.iter().map(|it| it.name.table.as_str());
                let hint = suggestion(&table.name.table, names);
                Error::usage(format!("{} does not define {}", OUTPUT_SCHEMA.key, table.name))
                    .fix(format!("add it, or leave it out with --tables; or {hint}"))
            })?;
            let draft = conform(table, defined, span, &mut lacking);
            let step = draft.and_then(|draft| draft.finish(table, &file, span));
            steps.push(step.map_err(|diagnostic| file.usage_error(diagnostic))?);
            missing.extend(lacking.named_in(&file));
        }
        if self.case.is_some() || self.trims {
            let input = steps.last().map_or(table, |step| &step.output);
            let file = File::new(NAMES_CASE.key, "");
            let step = self.respell(input).finish(input, &file, span);
            steps.push(step.map_err(|diagnostic| file.usage_error(diagnostic))?);
        }
        Ok(steps)
    }

    fn respell(&self, table: &Table) -> Draft {
        let (mut draft, case) = (Draft::of(table), self.case.unwrap_or(str::to_owned));
        draft.name = TableName::new(case(&table.name.schema), case(&table.name.table));
        for (position, OutputColumn { column, derivation }) in draft.fields.iter_mut().enumerate() {
            column.name = case(&column.name);
            if let (true, Type::Char(length)) = (self.trims, column.ty) {
                self.usage.note([Part::CharPadding]);
                *derivation = Derivation::Copy(position, Fit::between(column.ty, Type::Text(None)));
                (column.ty, column.native_type) = (Type::Text(Some(length)), None);
            }
        }
        draft
    }
}
