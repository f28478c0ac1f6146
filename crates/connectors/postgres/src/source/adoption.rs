//! Taking over the slot of another reader that has stopped, which `postgres.slot` names.
//!
//! The pipeline begins where that reader last confirmed, as if its own slot had been made there
//! under `--load skip`. The checkpoint records the name, and from then on the slot is the pipeline's.

use afterimage_capture::SourceTable;
use afterimage_engine::{Checkpoint, Key, Load, Options};
use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};

use super::PostgresSource;

use super::given_publication::{GivenPublication, PUBLICATION};
use super::lsn::Lsn;
use super::slot::Slot;
use super::state::{POSITION, PostgresTable};
use crate::wire::{Connection, TextRow};

pub(crate) const SLOT: Setting = Setting {
    key: "postgres.slot",
    kind: Kind::Text("NAME"),
    default: "",
    help: "The slot of a stopped reader, such as Debezium, for a new pipeline to take over with no load.",
};

/// The slot's name.
pub(super) const ADOPTED: Key<String> = Key::new(PostgresTable::OWNER, "slot");

/// The slot that the settings name. Its name then needs no quoting.
pub(super) fn named(settings: &Settings) -> Result<Option<String>> {
    let name = settings.text(&SLOT);
    if !name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err(Error::usage(format!("{} cannot be {name:?}", SLOT.key))
            .fix("a slot's name has only lower-case letters, digits and _"));
    } else if name.starts_with("afterimage_") {
        return Err(Error::usage(format!("the slot {name} belongs to a pipeline"))
            .fix(format!("resume that one by its --name, and leave out {}", SLOT.key)));
    }
    Ok(Some(name.to_owned()).filter(|name| !name.is_empty()))
}

/// A pipeline stays on the slot that it began with, with or without the setting.
pub(super) fn recall(source: &mut PostgresSource, checkpoint: &Checkpoint) -> Result<()> {
    let (recorded, has_begun) = (checkpoint.read(&ADOPTED)?, checkpoint.read(&POSITION)?.is_some());
    match (&source.adopted, recorded) {
        (None, recorded) => source.adopted = recorded,
        (Some(named), recorded) if has_begun && recorded.as_ref() != Some(named) => {
            let own = recorded.as_ref().unwrap_or(&source.name);
            return Err(Error::usage(format!(
                "this pipeline reads the slot {own}, and not {named}"
            ))
            .fix(format!("leave out {}, or start another pipeline with --name", SLOT.key)));
        }
        (Some(_), _) => {}
    }
    source.is_adopting = source.adopted.is_some() && !has_begun;
    Ok(())
}

/// A slot can be read only through a publication that was there when its changes were logged.
pub(super) fn only_publication(sql: &mut Connection) -> Result<GivenPublication> {
    let rows = sql.execute(
        "SELECT pubname FROM pg_publication WHERE NOT starts_with(pubname, 'afterimage_') ORDER BY 1",
    )?;
    match &Vec::from_iter(rows.iter().map(|row| row.text(0)))[..] {
        [only] => Ok(GivenPublication { name: (*only).to_owned() }),
        [] => Err(Error::new("this database has no publication to read the slot through")
            .fix("check the URL's database; a reader that used none cannot be taken over")),
        several => Err(Error::usage("a slot does not say which publication its reader used")
            .fix(format!("set {} to one of {}", PUBLICATION.key, several.join(", ")))),
    }
}

/// Refuses the options under which a pipeline cannot begin at the slot's position.
pub(super) fn check_options(options: &Options, has_no_checkpoint: bool) -> Result<()> {
    let (obstacle, fix) = match () {
        () if has_no_checkpoint => {
            ("this target keeps no checkpoint", "write to a file or a topic")
        }
        () if options.load == Load::Only => ("--load only reads no slot", "leave one of them out"),
        () if options.reload.is_some() => {
            ("--reload is given", "run once without it, and then load the tables again")
        }
        () => return Ok(()),
    };
    Err(Error::usage(format!("{} cannot take a slot over, as {obstacle}", SLOT.key)).fix(fix))
}

/// Where the slot's reader last confirmed, if the slot can be taken over.
pub(super) fn position(sql: &mut Connection, name: &str) -> Result<Lsn> {
    let rows = sql.execute(
        "SELECT slot_name, database, database = current_database(), plugin, active_pid, temporary,
                wal_status = 'lost', confirmed_flush_lsn, to_jsonb(s) ->> 'two_phase' = 'true'
         FROM pg_replication_slots s WHERE slot_type = 'logical' ORDER BY 1",
    )?;
    let Some(row) = rows.iter().find(|row| row.text(0) == name) else {
        let is_foreign = |row: &&TextRow| {
            row.is_true(2) && row.text(3) == "pgoutput" && !row.text(0).starts_with("afterimage_")
        };
        let others = Vec::from_iter(rows.iter().filter(is_foreign).map(|row| row.text(0)));
        return Err(Error::new(format!("the source has no logical slot {name}")).fix(match others
            .is_empty()
        {
            true => format!("check the URL's server, or leave out {} to begin afresh", SLOT.key),
            false => format!("name one that this database has: {}", others.join(", ")),
        }));
    };
    let afresh = || format!("leave out {}, and load the tables with --reload", SLOT.key);
    let (fault, fix) = if !row.is_true(2) {
        let database = row.text(1);
        (format!("belongs to the database {database}"), format!("name {database} in the URL"))
    } else if row.text(3) != "pgoutput" {
        (
            format!("was made for the plugin {}, and only pgoutput can be read", row.text(3)),
            afresh(),
        )
    } else if !row.text(4).is_empty() || row.is_true(5) {
        let fix = "stop its reader for good, and run again".to_owned();
        (format!("is in use by the server's process {}", row.text(4)), fix)
    } else if row.is_true(6) {
        ("has lost log that it needed".to_owned(), afresh())
    } else if row.is_true(8) {
        ("sends transactions when they are prepared, before they commit".to_owned(), afresh())
    } else {
        return row.get(7);
    };
    Err(Error::new(format!("the slot {name} {fault}")).fix(fix))
}

/// Drops the slot, unless it may have gone back to its former reader.
pub(super) fn remove(
    sql: &mut Connection,
    name: &str,
    checkpoint: &Checkpoint,
) -> Result<Vec<String>> {
    let Some(status) = Slot(name).status(sql)?.filter(|it| it.is_in_this_database) else {
        return Ok(Vec::new());
    };
    let position = checkpoint.read(&POSITION)?.map(|it| it.lsn);
    if position.is_none_or(|ours| status.confirmed.is_some_and(|it| it > ours)) {
        tracing::warn!(
            "the slot {name} is not where this pipeline left it, so it stays and holds log; if \
             nothing else reads it: SELECT pg_drop_replication_slot('{name}');"
        );
        return Ok(Vec::new());
    }
    Slot(name).remove(sql).map(|()| vec![format!("the slot {name}")])
}
