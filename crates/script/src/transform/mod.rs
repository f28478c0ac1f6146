//! Applies a recipe to a source's events, by way of a plan for each version of each table.

mod child_rows;
mod concealment;
mod copies;
mod emitter;
mod inputs;
mod notices;
mod outputs;
mod plan;
mod schema_changes;
mod shared_load;
mod storage;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_model::{
    Cascade, Change, Error, ErrorKind, Event, ForeignKey, Lineage, LoadStage, Operation, Result,
    Row, RuleInputs, Slice, Table, TableName, TableSelection, Transform,
};
use serde::{Deserialize, Serialize};

use self::concealment::{Concealed, HiddenColumns};
use self::copies::Copies;
use self::emitter::{Emit, Emitter, OpenTransaction, RowName, apply_steps, warn_of_history};
use self::notices::Notices;
use self::outputs::Feeders;
pub(crate) use self::outputs::Outputs;
pub(crate) use self::plan::Plan;
use self::plan::{ChildPath, OutputPath};
use self::shared_load::SharedLoads;
use crate::Recipe;
use crate::mapping::Verdict;
use crate::script::{Content, Interpreter, Memory, Record, SavedMemory};
use crate::usage::Part;

pub(crate) struct Transformer {
    recipe: Arc<Recipe>,
    /// For the latest version of each table.
    plans: Vec<Plan>,
    by_name: HashMap<TableName, usize>,
    /// A plan keeps its table alive, so the address cannot come to be another's.
    by_address: HashMap<usize, usize>,
    last_used: usize,
    outputs: Outputs,
    concealed: Concealed,
    hidden: HiddenColumns,
    copies: Copies,
    /// Whether the pipeline had sent nothing before this run.
    is_first_run: bool,
    interpreter: Option<Interpreter>,
    open: OpenTransaction,
    changes_read: u64,
    notices: Notices,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    fingerprint: String,
    script: SavedMemory,
    feeders: Feeders,
    #[serde(skip_serializing_if = "Feeders::is_empty")]
    histories: Feeders,
    #[serde(skip_serializing_if = "SharedLoads::is_empty")]
    loads: SharedLoads,
    concealed: Concealed,
    #[serde(skip_serializing_if = "HiddenColumns::is_empty")]
    hidden: HiddenColumns,
    #[serde(skip_serializing_if = "Copies::is_empty")]
    copies: Copies,
    /// What has matched any of a feed's tables or columns, in any run.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    matched: BTreeSet<Part>,
}

impl Transformer {
    pub fn new(
        recipe: Arc<Recipe>,
        state: Option<&str>,
        reload: Option<&TableSelection>,
        accept_gap: bool,
    ) -> Result<Self> {
        let is_first_run = state.is_none();
        let state: State = serde_json::from_str(state.unwrap_or("{}")).map_err(|error| {
            Error::new(format!("the checkpoint's state of the script is damaged: {error}"))
                .fix("restore the target from a backup, or start again after `afterimage remove`")
        })?;
        if ![&*recipe.fingerprint, ""].contains(&&*state.fingerprint) && reload.is_none() {
            tracing::warn!(
                "the rules or script have changed, and rows that were already sent stay as they \
                 were made; --reload sends them again"
            );
        }
        if state.fingerprint == recipe.fingerprint {
            recipe.usage.note(state.matched);
        }
        let interpreter = (recipe.script.as_ref())
            .map(|script| Interpreter::new(script, Memory::restore(script, &state.script)));
        let (plans, by_name, by_address, open) = Default::default();
        let outputs = Outputs::resume(state.feeders, state.histories, state.loads, reload)?;
        let everything = &TableSelection::default();
        let concealed =
            state.concealed.resume(&recipe, if accept_gap { Some(everything) } else { reload })?;
        Ok(Self {
            copies: state.copies.resume(&recipe, reload),
            notices: Notices::new(recipe.clone()),
            is_first_run,
            recipe,
            concealed,
            hidden: state.hidden.resume(reload),
            plans,
            by_name,
            by_address,
            last_used: 0,
            outputs,
            interpreter,
            open,
            changes_read: 0,
        })
    }

    /// The position of the plan for this very version of the table.
    fn plan(&mut self, table: &Arc<Table>) -> Result<usize> {
        if self.plans.get(self.last_used).is_some_and(|it| Arc::ptr_eq(&it.source, table)) {
            return Ok(self.last_used);
        }
        let address = |table: &Arc<Table>| Arc::as_ptr(table).addr();
        if let Some(&position) = self.by_address.get(&address(table)) {
            return Ok(position);
        }
        let mut plan = Plan::new(&self.recipe, table, &mut self.outputs)?;
        let checked = self.copies.check_replacement(&plan);
        match checked.and_then(|()| self.hidden.follow(&self.recipe, &plan)) {
            Ok(has_changed) => self.outputs.has_changed |= has_changed,
            Err(error) => plan.exposure = Some(error),
        }
        if self.recipe.rules.conceal(&table.name) && plan.exposure.is_none() {
            self.outputs.has_changed |= self.copies.note_original(table);
        }
        if self.copies.is_withheld(&table.name) {
            plan.paths.clear();
        }
        let position = *self.by_name.entry(table.name.clone()).or_insert(self.plans.len());
        if let Some(old) = self.plans.get_mut(position) {
            self.by_address.remove(&address(&old.source));
            *old = plan;
        } else {
            self.outputs.has_changed |= self.concealed.note_table(&self.recipe, table);
            plan.warn_of_own_key();
            child_rows::warn_of_orphans(&self.recipe, table);
            self.plans.push(plan);
        }
        self.by_address.insert(address(table), position);
        Ok(position)
    }

    /// Takes a change through its table's rules and description, then through the script if there
    /// is one, and emits whatever comes out.
    fn change(&mut self, mut change: Change, emit: Emit) -> Result<()> {
        let position = self.plan(&change.table)?;
        self.notices.count_change();
        let Self { recipe, plans, last_used, outputs, interpreter, open, changes_read, .. } = self;
        let is_load = open.transaction.bulk && open.transaction.id.is_none();
        // A record is counted once, however many child rows it has.
        let is_record = !plans[position].is_of_array;
        if is_record && is_load && *last_used != position {
            open.turn_to_table(*last_used, position);
        }
        if is_record {
            *last_used = position;
        }
        open.position = match change.envelope.position {
            0 => open.position.saturating_add(is_record.into()),
            counted => counted,
        };
        let plan = &mut plans[position];
        plan.check_exposure()?;
        let replaces_arrays = recipe.replaces_arrays && !open.transaction.bulk;
        if replaces_arrays && change.envelope.is_cascade {
            child_rows::check_replacement(plan)?;
        }
        if replaces_arrays && !std::mem::replace(&mut plan.has_met_feed, true) {
            child_rows::warn_of_norm(recipe, plan);
        }
        // Rules and scripts see every row of a load as an insert.
        let is_merge = is_load && change.operation == Operation::Merge && change.before.is_empty();
        if is_merge {
            change.operation = Operation::Insert;
        }
        // A whole row shows every column of a feed's table, so a name that is still missing is
        // wrong.
        if let Some(column) = plan.missing.first()
            && !recipe.is_surveyed
            && (change.operation == Operation::Insert || change.whole_row)
        {
            let mut error = column.error.clone().with_kind(ErrorKind::Fatal);
            if let Some(other) = column.error.remedy() {
                error = error.fix(format!("give --schema, if the feed leaves it out; or {other}"));
            }
            return Err(error);
        }
        let is_skipped = plan.paths.is_empty() && plan.program.is_none();
        if self.is_first_run && recipe.script.is_some() && !recipe.is_surveyed {
            self.notices.note_description(&plan.source.name, plan.program.is_some());
        }
        if is_skipped || apply_steps(&plan.steps, &mut change, open)? == Verdict::Discard {
            return Ok(());
        }
        let mut emitter = Emitter {
            source: &plan.source,
            is_surveyed: recipe.is_surveyed,
            is_merge,
            envelope: change.envelope.clone(),
            open,
            outputs,
            emit,
        };
        let (Some(program), Some(script), Some(interpreter)) =
            (&plan.program, &recipe.script, interpreter)
        else {
            let Some((last, others)) = plan.paths.split_last_mut() else { return Ok(()) };
            others.iter_mut().try_for_each(|path| emitter.send(change.clone(), path, None))?;
            return emitter.send(change, last, None);
        };
        if change.operation == Operation::Clear {
            for (path, address) in plan.paths.iter_mut().zip(&plan.addresses) {
                emitter.send(change.clone(), path, Some(address.clone()))?;
            }
            return Ok(());
        }
        *changes_read += u64::from(is_record);
        if is_record && script.report_every.is_some_and(|every| changes_read.is_multiple_of(every))
        {
            tracing::info!("{}: {changes_read} records read", script.job_name);
        }
        let table = plan.steps.last().map_or(&plan.source, |step| &step.output);
        let (transaction, header) = (&emitter.open.transaction, &recipe.header);
        let record = Record { table, transaction, position: emitter.open.position, header };
        interpreter
            .run((script, program), record, &mut change, &mut plan.addresses)
            .map_err(|diagnostic| script.file.row_error(diagnostic, RowName(&change, table)))?;

        let (table, mut sendings) = (table.clone(), interpreter.sent.drain(..));
        while let Some(sent) = sendings.next() {
            let has_children = plan.child_paths.iter().any(|it| it.send == sent.send);
            let is_whole = |row: &Row| !row.is_empty() && !row.cells().any(|it| it.is_absent());
            let (operation, whole_row, before, after) = match sent.content {
                Content::Record if sendings.len() == 0 && !has_children => {
                    return emitter.send(change, &mut plan.paths[sent.send], Some(sent.address));
                }
                Content::Record => (
                    change.operation,
                    change.whole_row,
                    change.before.clone(),
                    change.after.clone(),
                ),
                Content::Earlier(it) => (it.operation, it.whole_row, it.before, it.after),
                Content::Mapped { before, after } => {
                    (change.operation, is_whole(&after), before, after)
                }
                Content::Repeated { operation, before, after } => {
                    (operation, is_whole(&after), before, after)
                }
            };
            let mut made = Change::new(table.clone(), operation, before, after, whole_row);
            if !has_children {
                emitter.send(made, &mut plan.paths[sent.send], Some(sent.address))?;
                continue;
            }
            made.envelope = change.envelope.clone();
            let family = child_rows::split(&program.reader, made, replaces_arrays);
            for (array, row) in family.map_err(|error| error.at(RowName(&change, &table)))? {
                let is_it = |it: &&ChildPath| it.send == sent.send && Some(it.array) == array;
                let child_path = plan.child_paths.iter().find(is_it).map(|it| it.path);
                let Some(path) = array.map_or(Some(sent.send), |_| child_path) else { continue };
                emitter.send_row_of_record(row, &mut plan.paths[path], sent.address.clone())?;
            }
        }
        Ok(())
    }

    /// Forgets the open transaction, which has failed with `error`.
    fn roll_back(&mut self, error: &Error) {
        self.interpreter.iter_mut().for_each(Interpreter::roll_back);
        self.outputs.roll_back();
        self.open.has_begun = false;
        if error.kind() != ErrorKind::Rejected {
            self.notices.cancel();
        }
    }

    /// Passes the bounds of a load on to each table that its rows may reach.
    fn load(&mut self, table: &Arc<Table>, stage: LoadStage, emit: Emit) -> Result<()> {
        let position = self.plan(table)?;
        let (plan, source) = (&mut self.plans[position], &table.name);
        if let LoadStage::ReconcileSlice(slice) = &stage {
            let names = plan.names_of(&self.recipe, &slice.column).unwrap_or_default();
            for (path, column) in plan.distinct_paths().zip(names) {
                let slice = Slice { column, parts: slice.parts.clone() };
                emit(Event::Load(path.table.clone(), LoadStage::ReconcileSlice(slice.into())));
            }
            return Ok(());
        }
        plan.paths.iter_mut().for_each(|path| path.is_fed = false);
        for path in plan.distinct_paths().filter(|path| path.inserts.is_none()) {
            let stage = if stage == LoadStage::Reconcile && path.keeps_history {
                warn_of_history(table, path);
                LoadStage::Fill
            } else {
                stage.clone()
            };
            let stage = match path.is_shared || path.keeps_history {
                true => self.outputs.load(&path.table, source, stage)?,
                false => Some(stage),
            };
            stage.into_iter().for_each(|stage| emit(Event::Load(path.table.clone(), stage)));
        }
        Ok(())
    }

    /// Columns keep their positions under rules that only rename.
    fn renamed(&mut self, cascade: &Cascade) -> Result<Cascade> {
        let recipe = self.recipe.clone();
        let mut output = |source: &Arc<Table>| {
            let output = self.lineage(source)?.pop().filter(|_| recipe.only_renames());
            output
                .map(|it| it.table)
                .ok_or_else(|| Error::new("rules cannot apply to a cascade").at(&source.name))
        };
        let table = output(&cascade.table)?;
        let changes = cascade
            .changes
            .iter()
            .map(|it| Change { table: table.clone(), ..it.clone() })
            .collect();
        let key = |key: &ForeignKey| {
            Ok(ForeignKey {
                parent: recipe.rules.rename(&key.parent),
                child: output(&key.child)?,
                ..key.clone()
            })
        };
        Ok(Cascade {
            table,
            changes,
            foreign_keys: cascade.foreign_keys.iter().map(key).collect::<Result<_>>()?,
        })
    }
}

impl Transform for Transformer {
    fn apply(&mut self, event: Event, emit: Emit) -> Result<()> {
        match event {
            Event::Begin(next) => {
                self.interpreter.iter_mut().for_each(Interpreter::begin);
                self.outputs.begin();
                self.notices.give_if_due();
                self.open.begin(next);
            }
            Event::Change(change) => {
                self.change(change, emit).inspect_err(|it| self.roll_back(it))?
            }
            Event::End if std::mem::take(&mut self.open.has_begun) => emit(Event::End),
            Event::End => {}
            Event::Load(table, stage) => self.load(&table, stage, emit)?,
            Event::Create(table, occupancy) => self.create(&table, occupancy, emit)?,
            Event::Alter(alteration) => self.alter(&alteration, emit)?,
            Event::Drop(table) => self.drop_table(&table, emit)?,
            Event::Cascade(cascade) => emit(Event::Cascade(self.renamed(&cascade)?.into())),
        }
        Ok(())
    }

    fn lineage(&mut self, source: &Arc<Table>) -> Result<Vec<Lineage>> {
        let position = self.plan(source)?;
        Ok(self.plans[position].lineage(&self.recipe))
    }

    fn inputs(&mut self, source: &Arc<Table>) -> Result<RuleInputs> {
        let position = self.plan(source)?;
        Ok(inputs::of(&self.plans[position]))
    }

    fn takes_merges(&mut self, source: &Arc<Table>) -> Result<bool> {
        let position = self.plan(source)?;
        Ok(self.plans[position].paths.iter().all(OutputPath::takes_merges))
    }

    fn keeps_history(&mut self, source: &Arc<Table>) -> Result<bool> {
        let position = self.plan(source)?;
        Ok(self.plans[position].paths.iter().any(|path| path.keeps_history))
    }

    fn keeps_every_change(&self, source: &TableName) -> bool {
        let mut rules = self.recipe.rules.tables.iter().filter(|rule| rule.matches(source));
        rules.any(|rule| rule.mode.is_some_and(|(mode, _)| mode.keeps_every_change()))
    }

    fn only_renames(&self) -> bool {
        self.recipe.only_renames()
    }

    fn renames(&self, source: &TableName, output: &TableName) -> bool {
        self.recipe.rules.names_of(source).contains(output)
    }

    fn keeps_slices_apart(&mut self, source: &Arc<Table>, column: &str) -> Result<bool> {
        let position = self.plan(source)?;
        Ok(self.plans[position].names_of(&self.recipe, column).is_some())
    }

    fn changed_state(&mut self) -> Option<String> {
        // A database is surveyed at each start, so nothing need be remembered of it.
        let usage = Some(&self.recipe.usage).filter(|_| !self.recipe.is_surveyed);
        self.outputs.has_changed |= usage.is_some_and(|it| it.take_news());
        let memory =
            self.interpreter.as_mut().map(|interpreter| &mut interpreter.memory.has_changed);
        if !(memory.is_some_and(std::mem::take) | std::mem::take(&mut self.outputs.has_changed)) {
            return None;
        }
        let script = self.interpreter.as_ref().zip(self.recipe.script.as_ref());
        let state = State {
            fingerprint: self.recipe.fingerprint.clone(),
            script: script
                .map(|(interpreter, script)| interpreter.memory.save(script))
                .unwrap_or_default(),
            feeders: self.outputs.feeders.clone(),
            histories: self.outputs.histories.clone(),
            loads: self.outputs.loads.clone(),
            concealed: self.concealed.clone(),
            hidden: self.hidden.clone(),
            copies: self.copies.clone(),
            matched: usage.map(|it| it.matched().clone()).unwrap_or_default(),
        };
        Some(serde_json::to_string(&state).expect("the state has no map keys but text"))
    }
}
