//! Decides, from the checkpoint and the catalogue, what becomes of each table.

use afterimage_engine::Load;
use afterimage_model::{Error, Event, Occupancy, Result};
use tracing::{info, warn};

use super::alteration::obstacle;
use super::health::Health;
use super::run::{Catalogue, Run};
use super::shape::{Shape, table_name};
use super::state::{Phase, TableState, Update, cannot_follow, gap};

impl Run<'_, '_> {
    /// Has the target take the new tables and commit, before anything is made at the source.
    pub fn plan(&mut self, catalogue: &Catalogue, mut updates: Vec<Update>) -> Result<()> {
        if self.is_first_plan {
            self.check_names(catalogue)?;
        }
        let selection = &self.start.options.tables;
        self.states.retain(|name, state| {
            let is_selected = selection.includes(&table_name(name));
            if !is_selected {
                warn!("{name} is no longer carried; its rows stay at the target");
                updates.push(state.deletion());
            }
            is_selected
        });
        // Its successor may have a name that the target cannot tell from its own.
        let awaits_drop = self.dropped(catalogue).next().is_some();
        let mut creations = Vec::new();
        for shape in &catalogue.shapes {
            if awaits_drop && !self.states.contains_key(&shape.name) {
                continue;
            }
            let Some(phase) = self.fresh_start(shape, catalogue)? else { continue };
            for column in &shape.omitted {
                warn!("{}: leaving out {}, a virtual generated column", shape.name, column.name);
            }
            let (key, layout) = (shape.key(&self.source.keys)?, shape.layout.clone());
            let fields = self.typing.fields(&self.source.connection, shape)?;
            let state = TableState::new(&shape.name, phase, fields, key, layout);
            let occupancy =
                if phase == Phase::Waiting { Occupancy::MustBeEmpty } else { Occupancy::Any };
            creations.push(Event::Create(state.definition(), occupancy));
            updates.push(state.update());
            self.definitions.remove(&shape.name);
            self.states.insert(shape.name.clone(), state);
        }
        creations.into_iter().for_each(|event| self.outlet.push(event));
        self.outlet.mark(updates);
        self.is_first_plan = false;
        self.outlet.wait_until_committed()
    }

    /// The tables that the pipeline has, and the source no longer does.
    pub fn dropped(&self, catalogue: &Catalogue) -> impl Iterator<Item = &String> {
        let is_followed = self.start.options.load != Load::Only;
        self.states.keys().filter(move |name| is_followed && catalogue.shape(name).is_none())
    }

    fn check_names(&self, catalogue: &Catalogue) -> Result<()> {
        let options = &self.start.options;
        for name in &catalogue.virtual_tables {
            warn!("leaving out {name}, as a virtual table takes no triggers");
        }
        let names = catalogue.shapes.iter().map(|shape| &shape.name).chain(self.states.keys());
        let names: Vec<_> = names.map(|name| table_name(name)).collect();
        if let Some(pattern) = options.tables.unmatched(names.iter()) {
            return Err(super::no_such_table(pattern));
        }
        let Some(reload) = &options.reload else { return Ok(()) };
        if let Some(pattern) = reload.unmatched(names.iter()) {
            return Err(Error::new(format!(
                "--reload {pattern} matches none of the pipeline's tables"
            ))
            .fix("name a table that --tables selects"));
        }
        match names.iter().find(|name| !options.tables.includes(name)) {
            None => Ok(()),
            Some(name) => Err(Error::new(format!("this --tables would also stop carrying {name}"))
                .fix("name the tables to load again after --reload; to stop carrying some, run without it first")),
        }
    }

    /// The phase to begin the table in, or `None` if it goes on as it was.
    fn fresh_start(&self, shape: &Shape, catalogue: &Catalogue) -> Result<Option<Phase>> {
        let (options, name) = (&self.start.options, &shape.name);
        let reload = options.reload.as_ref().filter(|_| self.is_first_plan);
        if reload.is_some_and(|reload| reload.includes(&table_name(name))) {
            return Ok(Some(Phase::Loading));
        }
        // The first rows of a table that is made during the run are changes like any other.
        let skips_load = options.load == Load::Skip && self.is_starting;
        let Some(state) = self.states.get(name) else {
            if !self.start.is_new || !self.is_starting {
                info!("{name} is new");
            }
            return Ok(Some(if skips_load { Phase::Joining } else { Phase::Waiting }));
        };
        match state.phase {
            Phase::Waiting if skips_load => Ok(Some(Phase::Joining)),
            Phase::Waiting | Phase::Loading | Phase::Joining => Ok(Some(state.phase)),
            _ if options.load == Load::Only => Ok(None),
            Phase::Copied => {
                self.accept(gap(name, "was copied by --load only, which kept no log"))?;
                Ok(Some(Phase::Joining))
            }
            Phase::Following(number) => self.check_triggers(state, number, shape, catalogue),
        }
    }

    fn check_triggers(
        &self,
        state: &TableState,
        number: i64,
        shape: &Shape,
        catalogue: &Catalogue,
    ) -> Result<Option<Phase>> {
        let name = &shape.name;
        let lost = || gap(name, "was rebuilt or replaced, or lost its triggers");
        let Some(watched) = catalogue.watched.iter().find(|watched| watched.number == number)
        else {
            return self.accept(lost()).map(|()| Some(Phase::Joining));
        };
        let health = catalogue.triggers.health(watched);
        if health == Health::Rewritten {
            return Err(cannot_follow(name, "a column was renamed, or its triggers were edited"));
        }
        if let Some(why) = obstacle(state, &watched.layout, &shape.layout) {
            return Err(cannot_follow(name, &why));
        }
        if health == Health::Missing {
            self.accept(lost())?;
        }
        Ok(None)
    }
}
