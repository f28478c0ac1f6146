//! Parses a script, and checks all that can be checked without its source.

use afterimage_formats::sqdata::header::Letters;
use afterimage_formats::sqdata::settings::SUBJECT;
use afterimage_formats::{FORMAT, Format, decode_text, sqdata};
use afterimage_model::{Error, Operation, Result};
use afterimage_settings::Settings;

use super::copybooks::Copybooks;
use super::definition::definitions;
use super::description::descriptions;
use super::{Description, Program, Script, ScriptFiles, Subject, destination, fields, producer};
use crate::diagnostic::Checked;
use crate::expression::Environment;
use crate::names::{MissingNames, Name};
use crate::recipe::fingerprint_of_columns;
use crate::settings::{FOLD_DB2, PARAM};
use crate::syntax::tree::{Commands, Datastore, DatastoreKind, Procedure, Process};
use crate::syntax::{Hyphens, Parser, expand};

const FROM_FORMAT: &str = "from_format";
const CSV_TABLE: &str = "csv.table";

impl Script {
    /// Parses and checks a script, and adds what it says to those `settings` that are not given.
    ///
    /// `target` is the TARGET that was given, if any, and comes back as the one to use.
    pub fn load(
        file_name: &str,
        content: &[u8],
        settings: &mut Settings,
        target: &mut Option<String>,
        files: &dyn ScriptFiles,
    ) -> Result<Self> {
        let read = &|path: &str| files.read(path);
        let unpaired =
            || Error::usage("--param needs NAME=VALUE").fix("for example --param HOST=db1");
        let parameters =
            settings.list(&PARAM).into_iter().map(|it| it.split_once('=').ok_or_else(unpaired));
        let parameters = parameters.collect::<Result<Vec<_>>>()?;
        let (file, excerpt) =
            expand(file_name, &decode_text(file_name, content)?, &parameters, read)?;
        let refuse = |diagnostic| file.usage_error(diagnostic);
        let parser = Parser::new(&excerpt, Hyphens::of_script(&excerpt.text));
        let commands = parser.commands().map_err(refuse)?;
        for Name { text, span } in &commands.idle {
            tracing::info!("{}: {text} has no effect here", file.place(*span));
        }
        for (key, Name { text, span }) in &commands.settings {
            let added = settings.add_unless_given(key, text);
            added.map_err(|error| error.at(file.place(*span)))?;
        }

        check_names(&commands).map_err(refuse)?;
        let (source, targets) =
            datastores(&commands.datastores, commands.process.as_ref(), &commands.procedures)
                .map_err(refuse)?;
        let stores = (source, &targets[..]);
        add_formats(settings, stores)?;
        let address = target.as_ref().or(targets.first().map(|store| &store.url.text));
        let is_kafka = address.is_some_and(|url| url.to_lowercase().starts_with("kafka:"));
        let brokers = if is_kafka { producer::add_properties(settings, read)? } else { None };
        let destinations =
            destination::resolve(&targets, target, brokers.as_deref()).map_err(refuse)?;
        let definitions = definitions(
            &commands.descriptions,
            &commands.groups,
            &commands.datastores,
            stores,
            &file,
            read,
        )
        .map_err(refuse)?;
        let is_delimited = source.is_some_and(|it| it.kind == DatastoreKind::Delimited);
        let mut copybooks =
            Copybooks::new(&definitions, is_delimited, settings, files).map_err(refuse)?;

        let letters = Letters::new(settings)?;
        let uses_r = [Operation::Insert, Operation::Delete].iter().any(|it| letters.of(*it) == "R");
        let mut script = Self {
            file: file.clone(),
            wording: excerpt.text.replace("\r\n", "\n"),
            source: source.map(|store| store.name.clone()),
            job_name: commands.job_name.map_or(file_name.to_owned(), |name| name.text),
            report_every: commands.report_every,
            variables: commands.variables,
            initial_values: commands.initial_values,
            descriptions: Vec::new(),
            destinations,
            procedures: commands.procedures,
            body: commands.process.map(|process| process.body),
            schemas: None,
            environment: Environment::new(settings)?,
            update_letter: (!uses_r).then(|| letters.of(Operation::Update).to_owned()),
            has_own_subjects: !settings.is_given(&SUBJECT),
            topics: Vec::new(),
        };
        let describe = |script: &mut Self, copybooks: Option<&Copybooks>| {
            script.descriptions =
                descriptions(&definitions, copybooks, settings.switch(&FOLD_DB2), files)?;
            fields::retype(&mut script.descriptions, &commands.retypings, &script.environment)?;
            script.check(settings)
        };
        let mut programs = describe(&mut script, copybooks.as_ref()).map_err(refuse)?;
        if let Some(copybooks) =
            copybooks.as_mut().filter(|_| script.needs_whole_records(&programs))
        {
            copybooks.read_whole(settings).map_err(refuse)?;
            programs = describe(&mut script, Some(copybooks)).map_err(refuse)?;
        }
        script.schemas = copybooks.map(|it| it.schemas);
        script.note_sends(&programs);
        script.note_columns();

        let rules = commands.invalid.iter().map(|it| script.invalid_rules(it));
        let rules = rules.collect::<Checked<Vec<_>>>().map_err(refuse)?.concat();
        fields::add_invalid(settings, script.blank_rules(&programs), rules)?;
        if let (true, [(_, only)]) = (is_delimited, &Vec::from_iter(script.sources())[..]) {
            settings.add_unless_given(CSV_TABLE, &only.table.name.to_string())?;
        }
        Ok(script)
    }

    /// Compiles it all for no record in particular. Returns the program of each of the source's
    /// descriptions, or that general one if there are none.
    fn check(&self, settings: &Settings) -> Checked<Vec<Program>> {
        let general = self.compile(None, &mut MissingNames::default())?;
        let why_keyless = Format::of_target(settings).ok().and_then(|format| format.why_keyless);
        if let Some((span, reason)) = general.key_set_at.zip(why_keyless) {
            return Err(span.error(reason, "leave it out, or choose another --format"));
        }
        if !self.selects_tables() {
            return Ok(vec![general]);
        }
        let compile = |(position, Description { table, .. }): (usize, &Description)| {
            let subject = Subject { table, description: Some(position), has_its_schema: false };
            self.compile(Some(subject), &mut MissingNames::default())
        };
        self.sources().map(compile).collect()
    }

    /// Whether a record's child rows cannot be handled apart from the record.
    fn needs_whole_records(&self, programs: &[Program]) -> bool {
        self.sources().zip(programs).any(|((_, it), program)| {
            let is_like_own = |other: usize| it.is_like(&self.descriptions[other]);
            let is_plain = program.only_replicates(is_like_own) && it.conversions.is_empty();
            !it.child_tables().is_empty() && !is_plain
        })
    }

    fn note_sends(&mut self, programs: &[Program]) {
        if programs.iter().all(|program| program.sends.is_empty()) {
            tracing::warn!("{} reaches no REPLICATE or APPLY, so it sends nothing", self.job_name);
        }
        for program in programs {
            for send in &program.sends {
                if let Some(other) = send.description {
                    self.descriptions[other].is_shared = true;
                }
                let description = send.description.or(program.description);
                let description = description.map(|at| &self.descriptions[at]);
                let Some(url) = &self.destinations[send.destination].url else { continue };
                let children = description.into_iter().flat_map(Description::child_tables);
                let tables = [description.map(|it| &it.table)].into_iter();
                for table in tables.chain(children.map(|it| Some(&it.table))) {
                    self.topics
                        .push((table.map(|it| it.name.table.clone()), url.topic_for(description)));
                }
            }
        }
    }

    /// Adds the descriptions to the text that the fingerprint is made of.
    fn note_columns(&mut self) {
        for Description { table, arrays, .. } in &self.descriptions {
            let tables = [table].into_iter().chain(arrays.iter().map(|array| &array.table));
            self.wording.extend(tables.map(|table| fingerprint_of_columns(table)));
        }
    }
}

fn check_names(commands: &Commands) -> Checked<()> {
    let kinds: [Vec<&Name>; 4] = [
        commands.variables.iter().map(|it| &it.name).collect(),
        commands.groups.iter().collect(),
        commands.datastores.iter().map(|it| &it.name).collect(),
        commands.procedures.iter().map(|it| &it.name).collect(),
    ];
    for names in kinds {
        let mut seen = std::collections::HashSet::new();
        if let Some(duplicate) = names.into_iter().find(|it| !seen.insert(it.text.to_lowercase())) {
            return Err(duplicate
                .span
                .error(format!("{} is defined twice", duplicate.text), "rename one"));
        }
    }
    for variable in &commands.variables {
        let is_long = |it: &&Name| it.text.chars().count() > variable.length as usize;
        if let Some(initial) = variable.initial.as_ref().filter(is_long) {
            return Err(initial
                .span
                .error("this is longer than its variable", "declare it longer"));
        }
    }
    Ok(())
}

/// The source's datastore, and those that are written to.
fn datastores<'a>(
    stores: &'a [Datastore],
    process: Option<&Process>,
    procedures: &[Procedure],
) -> Checked<(Option<&'a Datastore>, Vec<&'a Datastore>)> {
    let find = |name: &Name| {
        let names = stores.iter().map(|store| store.name.text.as_str());
        name.among(names, "there is no DATASTORE named").map(|position| &stores[position])
    };
    let (source, targets): (_, Vec<_>) = match process {
        Some(process) => (
            Some(find(&process.source)?),
            process.targets.iter().map(find).collect::<Checked<_>>()?,
        ),
        None => (
            stores.iter().find(|store| store.kind == DatastoreKind::Changes),
            stores.iter().filter(|store| store.kind != DatastoreKind::Changes).collect(),
        ),
    };
    let is_source = |store: &Datastore| source.is_some_and(|it| std::ptr::eq(it, store));
    if let Some(store) =
        targets.iter().find(|it| it.kind == DatastoreKind::Changes || is_source(it))
    {
        let message = format!("{} is a source, and cannot be written to", store.name.text);
        return Err(store
            .name
            .span
            .error(message, "declare a target OF JSON, AVRO, RELATIONAL, BINARY or DELIMITED"));
    }
    for procedure in procedures {
        if !is_source(find(&procedure.source)?) {
            let fix = "name the datastore that PROCESS reads";
            return Err(procedure.source.span.error("a script has one source", fix));
        }
    }
    Ok((source, targets))
}

/// Adds the formats that the datastores stand for, unless others are given.
fn add_formats(
    settings: &mut Settings,
    (source, targets): (Option<&Datastore>, &[&Datastore]),
) -> Result<()> {
    let format = |store: &Datastore| match store.kind {
        DatastoreKind::Json => Some(sqdata::JSON.name),
        DatastoreKind::Avro => Some(sqdata::AVRO.name),
        DatastoreKind::Binary => Some("cobol"),
        DatastoreKind::Delimited => Some("csv"),
        DatastoreKind::Changes | DatastoreKind::Relational => None,
    };
    if let Some(format) = targets.first().and_then(|store| format(store)) {
        settings.add_unless_given(FORMAT.key, format)?;
    }
    // A feed's format is recognised from its messages.
    let is_extract =
        |it: &&Datastore| matches!(it.kind, DatastoreKind::Binary | DatastoreKind::Delimited);
    source
        .filter(is_extract)
        .and_then(format)
        .map_or(Ok(()), |it| settings.add_unless_given(FROM_FORMAT, it))
}
