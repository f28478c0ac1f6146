//! Parses a script, and checks all that can be checked without its source.

use afterimage_formats::sqdata::header::Letters;
use afterimage_formats::sqdata::settings::SUBJECT;
use afterimage_formats::{FORMAT, Format, decode_text, sqdata};
use afterimage_model::{Error, Operation, Result};
use afterimage_settings::Settings;

use super::{Description, Script, Subject, destination, producer};
use crate::diagnostic::{Checked, File};
use crate::expression::Environment;
use crate::names::{MissingNames, Name};
use crate::recipe::fingerprint_of_columns;
use crate::settings::PARAM;
use crate::syntax::tree::{Commands, Datastore, DatastoreKind};
use crate::syntax::{Excerpt, Hyphens, Parser};

pub(super) type Read<'a> = &'a dyn Fn(&str) -> std::io::Result<Vec<u8>>;

impl Script {
    /// Parses and checks a script, and adds what it says to those `settings` that are not given.
    ///
    /// `target` is the TARGET that was given, if any, and comes back as the one to use. `read`
    /// gives the content of a description's file.
    pub fn load(
        file_name: &str,
        content: &[u8],
        settings: &mut Settings,
        target: &mut Option<String>,
        read: &dyn Fn(&str) -> std::io::Result<Vec<u8>>,
    ) -> Result<Self> {
        let file = File::new(file_name, &decode_text(file_name, content)?);
        let refuse = |diagnostic| file.usage_error(diagnostic);
        let unpaired =
            || Error::usage("--param needs NAME=VALUE").fix("for example --param HOST=db1");
        let parameters =
            settings.list(&PARAM).into_iter().map(|it| it.split_once('=').ok_or_else(unpaired));
        let excerpt =
            Excerpt::with_parameters(&file.content, &parameters.collect::<Result<Vec<_>>>()?);
        let commands = Parser::new(&excerpt, Hyphens::Subtract).commands().map_err(refuse)?;
        for Name { text, span } in &commands.idle {
            tracing::info!("{}: {text} has no effect here", file.place(*span));
        }
        for (key, Name { text, span }) in &commands.settings {
            let added = settings.add_unless_given(key, text);
            added.map_err(|error| error.at(file.place(*span)))?;
        }

        check_names(&commands).map_err(refuse)?;
        let (source, targets) = datastores(&commands).map_err(refuse)?;
        match targets.first().map(|store| store.kind) {
            Some(DatastoreKind::Json) => {
                settings.add_unless_given(FORMAT.key, sqdata::JSON.name)?
            }
            Some(DatastoreKind::Avro) => {
                settings.add_unless_given(FORMAT.key, sqdata::AVRO.name)?
            }
            _ => {}
        }
        let address = target.as_ref().or(targets.first().map(|store| &store.url.text));
        let is_kafka = address.is_some_and(|url| url.to_lowercase().starts_with("kafka:"));
        let brokers = if is_kafka { producer::add_properties(settings, read)? } else { None };
        let destinations =
            destination::resolve(&targets, target, brokers.as_deref()).map_err(refuse)?;
        let descriptions = descriptions(&commands, source, read).map_err(refuse)?;

        let letters = Letters::new(settings)?;
        let uses_r = [Operation::Insert, Operation::Delete].iter().any(|it| letters.of(*it) == "R");
        let mut wording = excerpt.text.replace("\r\n", "\n");
        wording.extend(descriptions.iter().map(|it| fingerprint_of_columns(&it.table)));
        let mut script = Self {
            file: file.clone(),
            wording,
            source: source.map(|store| store.name.clone()),
            job_name: commands.job_name.map_or(file_name.to_owned(), |name| name.text),
            report_every: commands.report_every,
            variables: commands.variables,
            descriptions,
            destinations,
            procedures: commands.procedures,
            body: commands.process.map(|process| process.body),
            environment: Environment::new(settings)?,
            update_letter: (!uses_r).then(|| letters.of(Operation::Update).to_owned()),
            has_own_subjects: !settings.is_given(&SUBJECT),
            topics: Vec::new(),
        };
        script.check(settings).map_err(refuse)?;
        Ok(script)
    }

    /// Compiles it all for no record in particular, and then for each description's.
    fn check(&mut self, settings: &Settings) -> Checked<()> {
        let general = self.compile(None, &mut MissingNames::default())?;
        let why_keyless = Format::of_target(settings).ok().and_then(|format| format.why_keyless);
        if let Some((span, reason)) = general.key_set_at.zip(why_keyless) {
            return Err(span.error(reason, "leave it out, or choose another --format"));
        }
        let mut sends =
            if self.selects_tables() { Vec::new() } else { vec![(None, general.sends)] };
        for (position, Description { table, .. }) in self.sources() {
            let subject = Subject { table, description: Some(position), has_its_schema: false };
            sends.push((
                Some(position),
                self.compile(Some(subject), &mut MissingNames::default())?.sends,
            ));
        }
        for (own, sends) in sends {
            for send in sends {
                if let Some(other) = send.description {
                    self.descriptions[other].is_shared = true;
                }
                let description = send.description.or(own).map(|at| &self.descriptions[at]);
                let table = description.map(|it| it.table.name.table.clone());
                let url = self.destinations[send.destination].url.as_ref();
                self.topics.extend(url.map(|url| (table, url.topic_for(description))));
            }
        }
        Ok(())
    }
}

fn check_names(commands: &Commands) -> Checked<()> {
    let kinds: [Vec<&Name>; 5] = [
        commands.variables.iter().map(|it| &it.name).collect(),
        commands.groups.iter().collect(),
        commands.descriptions.iter().map(|it| &it.alias).collect(),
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
fn datastores(commands: &Commands) -> Checked<(Option<&Datastore>, Vec<&Datastore>)> {
    let stores = &commands.datastores;
    let find = |name: &Name| {
        let names = stores.iter().map(|store| store.name.text.as_str());
        name.among(names, "there is no DATASTORE named").map(|position| &stores[position])
    };
    let (source, targets): (_, Vec<_>) = match &commands.process {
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
        return Err(store.name.span.error(message, "declare a target OF JSON, AVRO or RELATIONAL"));
    }
    for procedure in &commands.procedures {
        if !is_source(find(&procedure.source)?) {
            let fix = "name the datastore that PROCESS reads";
            return Err(procedure.source.span.error("a script has one source", fix));
        }
    }
    Ok((source, targets))
}

fn descriptions(
    commands: &Commands,
    source: Option<&Datastore>,
    read: Read,
) -> Checked<Vec<Description>> {
    let mut is_source = vec![source.is_none(); commands.descriptions.len()];
    for store in &commands.datastores {
        let is_it = source.is_some_and(|source| std::ptr::eq(source, store));
        for name in &store.groups {
            let names = commands.groups.iter().map(|group| group.text.as_str());
            let group = Some(name.among(names, "there is no GROUP named")?);
            for (position, description) in commands.descriptions.iter().enumerate() {
                is_source[position] |= is_it && description.group == group;
            }
        }
        for name in &store.descriptions {
            let aliases = commands.descriptions.iter().map(|it| it.alias.text.as_str());
            is_source[name.among(aliases, "there is no DESCRIPTION named")?] |= is_it;
        }
    }
    let mut descriptions: Vec<Description> = Vec::new();
    for (written, is_source) in commands.descriptions.iter().zip(is_source) {
        let new = Description::read(written, is_source, read)?;
        let is_duplicate =
            |it: &&Description| is_source && it.is_source && it.table.name == new.table.name;
        if let Some(duplicate) = descriptions.iter().find(is_duplicate) {
            let message = format!("{} describes {} already", duplicate.alias.text, new.table.name);
            return Err(new.alias.span.error(message, "describe each of the source's tables once"));
        }
        descriptions.push(new);
    }
    Ok(descriptions)
}
