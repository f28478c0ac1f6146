//! Copybooks and DBDs among the schema files. Their tables depend on the settings.

use std::sync::Arc;

use afterimage_copybook::Library;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::{Schemas, TableSchema};
use crate::nested::{Description, Plan, Strangers, TablePlan, make_plan};

impl Schemas {
    pub fn add_description(&mut self, description: Description, library: Library) -> Result<()> {
        self.copybooks.add_description(description, library)
    }

    /// `alias` is that of a script's `DESCRIPTION IMSDBD`.
    pub fn add_dbd(&mut self, file_name: &str, text: &str, alias: Option<&str>) -> Result<()> {
        self.copybooks.add_dbd(file_name, text, alias)
    }

    /// Makes the tables of the copybooks that have been added, in place of any that it made before.
    /// The settings may name nothing that the copybooks lack.
    pub fn make_plan(&mut self, settings: &Settings) -> Result<()> {
        self.replan(settings, Strangers::Refused)
    }

    /// As [`Schemas::make_plan`], where the settings may also be meant for other copybooks.
    pub fn make_partial_plan(&mut self, settings: &Settings) -> Result<()> {
        self.replan(settings, Strangers::Ignored)
    }

    /// `None` if there is no copybook.
    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.plan.as_ref()
    }

    fn replan(&mut self, settings: &Settings, strangers: Strangers) -> Result<()> {
        if self.copybooks.is_empty() {
            return Ok(());
        }
        let plan = make_plan(&self.copybooks, settings, self.conditions.as_deref(), strangers)?;
        self.tables.retain(|table| !table.is_planned);
        let planned = Vec::from_iter(plan.tables.iter().map(|table| table_schema(&plan, table)));
        for table in &planned {
            if let Some(other) = self.tables.iter().find(|other| other.table == table.table) {
                let (name, other) = (&table.table, other.place());
                return Err(Error::usage(format!("{name} is also defined at {other}"))
                    .at(table.place())
                    .fix("keep one of the two definitions"));
            }
        }
        self.tables.extend(planned.into_iter().map(Arc::new));
        self.plan = Some(plan.into());
        Ok(())
    }
}

fn table_schema(plan: &Plan, TablePlan { table, record, .. }: &TablePlan) -> TableSchema {
    let place = &plan.records[*record].root.item.place;
    let (file, line) = place.rsplit_once(':').unwrap_or((place, ""));
    TableSchema {
        file: file.to_owned(),
        line: line.parse().unwrap_or(1),
        schema: None,
        table: table.name.table.clone(),
        columns: table.columns.iter().cloned().map(Into::into).collect(),
        key: table.key.clone(),
        has_exact_names: false,
        is_planned: true,
    }
}
