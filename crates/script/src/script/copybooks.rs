//! Plans the tables of a script's COBOL descriptions, for itself and for the formats.

use afterimage_copybook::read_copybook;
use afterimage_formats::Schemas;
use afterimage_formats::nested::{self, Plan};
use afterimage_model::Result;
use afterimage_settings::Settings;

use super::ScriptFiles;
use super::definition::Definition;
use crate::diagnostic::{Checked, Span};
use crate::syntax::tree::Language;

const NESTED: &str = "nested";

/// What takes the place of the `--schema` files, which it includes.
#[derive(Clone)]
pub struct ScriptSchemas {
    pub source: Schemas,
    pub target: Schemas,
}

/// The schemas that descriptions take their tables from.
pub(super) struct Copybooks {
    pub schemas: ScriptSchemas,
    /// The source's, with a child table for each array, unless the user wants arrays as columns.
    pub apart: Option<Schemas>,
    /// Whether the target gets arrays as child tables.
    pub has_child_tables: bool,
    /// Whether the settings may be meant for the copybooks of either end.
    is_partial: bool,
    span: Span,
}

impl Copybooks {
    /// `None` if the formats need nothing of the script. `has_delimited_source` says that they need
    /// the source's SQL too.
    pub fn new(
        definitions: &[Definition],
        has_delimited_source: bool,
        settings: &Settings,
        files: &dyn ScriptFiles,
    ) -> Checked<Option<Self>> {
        let is_read_by_format = |it: &&Definition| {
            it.is(Language::Cobol) || it.is(Language::Dbd) || (it.is_source && has_delimited_source)
        };
        let wanted = Vec::from_iter(definitions.iter().filter(is_read_by_format));
        let Some(span) = wanted.first().map(|it| it.alias().span) else { return Ok(None) };
        let given = files.schemas(settings).map_err(|error| span.locate(error))?;
        let with = |is_wanted: &dyn Fn(&Definition) -> bool| {
            let mut schemas = given.clone();
            for it in wanted.iter().filter(|it| is_wanted(it)) {
                add(&mut schemas, it, files).map_err(|error| it.span.locate(error))?;
            }
            Ok(schemas)
        };
        let is_target =
            |it: &Definition| it.is(Language::Cobol) && (!it.is_source || !it.targets.is_empty());
        let is_partial = wanted.iter().any(|it| is_target(it) && !it.is_source);
        let has_segment = wanted.iter().any(|it| is_target(it) && it.written.segment.is_some());
        let source = with(&|it| it.is_source || it.is(Language::Dbd))?;
        let target = match is_partial {
            true => with(&|it| is_target(it) || (it.is(Language::Dbd) && has_segment))?,
            false => source.clone(),
        };

        let nesting = afterimage_formats::SETTINGS.iter().find(|it| it.key == NESTED);
        let nesting = nesting.map_or("", |setting| settings.text(setting));
        let (schemas, has_child_tables) = (ScriptSchemas { source, target }, nesting == "tables");
        let mut all = Self { schemas, apart: None, has_child_tables, is_partial, span };
        all.schemas = ScriptSchemas {
            source: all.planned(&all.schemas.source, settings, nesting)?,
            target: all.planned(&all.schemas.target, settings, nesting)?,
        };
        if nesting != "columns" {
            all.apart = Some(all.planned(&all.schemas.source, settings, "tables")?);
        }
        Ok(Some(all))
    }

    /// Has the source's records read whole, with each array in a JSON column.
    pub fn read_whole(&mut self, settings: &Settings) -> Checked<()> {
        self.schemas.source = self.planned(&self.schemas.source, settings, "json")?;
        Ok(())
    }

    fn planned(&self, schemas: &Schemas, settings: &Settings, nesting: &str) -> Checked<Schemas> {
        let (mut schemas, mut settings) = (schemas.clone(), settings.clone());
        let plan = if self.is_partial { Schemas::make_partial_plan } else { Schemas::make_plan };
        let planned = settings.add(NESTED, nesting).and_then(|()| plan(&mut schemas, &settings));
        planned.map(|()| schemas).map_err(|error| self.span.locate(error))
    }
}

fn add(schemas: &mut Schemas, definition: &Definition, files: &dyn ScriptFiles) -> Result<()> {
    let Definition { written, file, text, .. } = definition;
    let alias = &written.alias.text;
    match written.language {
        Language::Sql | Language::Db2Sql => schemas.add(file, text.as_bytes()),
        Language::Dbd => schemas.add_dbd(file, text, Some(alias)),
        Language::Cobol => {
            let key = &Vec::from_iter(definition.key.iter().map(|it| it.text.clone()));
            let [segment, database] =
                [&written.segment, &written.database].map(|it| it.as_ref().map(|it| &*it.text));
            let description = nested::Description { file, text, alias, key, segment, database };
            schemas.add_description(description, &|member| files.copy_member(file, member))
        }
    }
}

/// The types of record that a definition gives: its own, and those of its copybook's other 01 levels
/// that a setting has chosen.
pub(super) fn records_of(
    plan: &Plan,
    definition: &Definition,
    files: &dyn ScriptFiles,
) -> Result<Vec<usize>> {
    let Definition { file, text, .. } = definition;
    let items = read_copybook(file, text, &|member| files.copy_member(file, member))?;
    let is_given = |&record: &usize| match &plan.records[record] {
        nested::RecordPlan { alias: Some(alias), .. } => *alias == definition.alias().text,
        nested::RecordPlan { root, .. } => {
            !root.guard.is_never() && items.iter().any(|it| it.place == root.item.place)
        }
    };
    Ok((0..plan.records.len()).filter(is_given).collect())
}
