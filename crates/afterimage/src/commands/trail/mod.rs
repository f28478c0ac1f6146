//! `afterimage trail list|show|history|check|purge|serve DIR`

mod actions;
mod listing;
mod maintenance;

use std::path::Path;
use std::time::Duration;

use afterimage_engine::{Bound, Options};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use afterimage_trail::{Filter, Trail};
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::replicate::stop_on_signals;
use crate::listen;
use crate::settings::{self, JSON, LISTEN};
use actions::ActionPrinter;
use listing::NotificationPrinter;

const EXAMPLES: &str = "\
Examples:
  afterimage trail list audit --user ada --from 2026-03-09
  afterimage trail show audit 17
  afterimage trail history audit account id=1 --from 2026-03-01 --until 2026-04-01
  afterimage trail check audit
  afterimage trail purge audit --before 2026-01-01
  afterimage trail serve audit --listen 9464";

pub fn definition() -> Command {
    let argument = |name, value, help| Arg::new(name).value_name(value).help(help).required(true);
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let switch = |name, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let from = || option("from", "X", "Start at this time, or at txn:ID.");
    let until = || option("until", "X", "End with this time, or with txn:ID.");
    let action = |name, about| {
        let folder = argument("folder", "DIR", "The trail's folder.");
        let command = Command::new(name)
            .about(about)
            .after_help(super::examples::examples_of(name, EXAMPLES));
        command.arg(folder).args(settings::flag(&JSON))
    };
    Command::new("trail")
        .about("Look into an audit trail, check it or purge it")
        .subcommands([
            action("list", "List the transaction notifications, in commit order").args([
                option("in_schema", "SCHEMA", "Only this schema's.").long("schema"),
                option("tables", "A,B*", "Only these tables'.").action(ArgAction::Append),
                option("user", "USER", "Only this user's."),
                option("session", "SESSION", "Only this session's."),
                from(),
                until(),
                switch("aborted", "List the aborted transactions instead."),
            ]),
            action("show", "Print one transaction's actions, in order, with its status")
                .arg(argument("id", "ID", "The transaction.")),
            action("history", "Print every change to one row").args([
                argument("table", "TABLE", "The table, with or without its schema."),
                argument("row", "COL=VALUE", "The row's key.").num_args(1..),
                from(),
                until(),
            ]),
            action("check", "Verify the checksums, and that files and notifications agree"),
            action("purge", "Remove old sequence files with their notifications").args([
                option("before", "TIME", "Only files whose last commit is earlier.").required(true),
                switch("force", "Also those that a pipeline has yet to read."),
            ]),
            Command::new("serve")
                .about("Serve a page that browses the notifications, until stopped")
                .arg(argument("folder", "DIR", "The trail's folder."))
                .args(settings::flags(|key| key == LISTEN.key))
                .after_help(super::examples::examples_of("serve", EXAMPLES)),
        ])
        .subcommand_required(true)
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let (action, matches) =
        matches.subcommand().ok_or_else(|| Error::usage("no action was given"))?;
    let settings = settings::gather(matches)?;
    let (Options { tables, from, until, .. }, json) =
        (Options::new(&settings)?, settings.switch(&JSON));
    let given = |name| matches.get_one::<String>(name).cloned();
    let text = |name| given(name).unwrap_or_default();
    let trail = Trail::open(folder(&text("folder"))?)?;
    match action {
        "list" => {
            let (schema, user, session) = (given("in_schema"), given("user"), given("session"));
            let filter = Filter { tables, schema, user, session, from: Some(from), until };
            let list = if matches.get_flag("aborted") { Trail::list_aborted } else { Trail::list };
            let mut out = NotificationPrinter::new(json);
            list(&trail, &filter, &mut |it| out.print(it)).and(out.finish())
        }
        "show" => {
            let (id, mut out) = (text("id"), ActionPrinter::of_transaction(json));
            let id = id.strip_prefix("txn:").unwrap_or(&id);
            trail.show(id, &mut |it| out.print(&it)).and(out.finish())
        }
        "history" => {
            let unpaired = || Error::usage("a row is named as COL=VALUE").fix("for example id=7");
            let pairs = matches.get_many::<String>("row").into_iter().flatten();
            let row: Option<Vec<_>> = pairs.map(|pair| pair.split_once('=')).collect();
            let (row, mut out) = (row.ok_or_else(unpaired)?, ActionPrinter::of_row(json));
            let range = [&from, &until.unwrap_or(Bound::Latest)];
            let read = trail.history(&text("table"), &row, range, &mut |it| out.print(&it));
            if read.is_ok() && out.is_empty() && !json {
                let is_limited = matches.contains_id("from") || matches.contains_id("until");
                let range = if is_limited { " in that range" } else { "" };
                tracing::info!("the trail shows no change to such a row{range}");
            }
            read.and(out.finish())
        }
        "serve" => {
            drop(trail);
            serve(&settings, folder(&text("folder"))?)
        }
        "check" => maintenance::check(&trail, json),
        "purge" => maintenance::purge(&trail, &text("before"), matches.get_flag("force"), json),
        other => Err(Error::usage(format!("trail has no action {other}"))),
    }
}

fn serve(settings: &Settings, folder: &Path) -> Result<()> {
    if !settings.is_given(&LISTEN) {
        return Err(Error::usage("trail serve needs an address").fix("add --listen 9464"));
    }
    let stop = stop_on_signals()?;
    listen::serve_trail(settings, folder)?;
    stop.sleep(Duration::MAX);
    Ok(())
}

/// A trail's folder, which may be given with or without the `trail:` that an endpoint has.
pub fn folder(text: &str) -> Result<&Path> {
    match text.strip_prefix("trail:").unwrap_or(text) {
        "" => Err(Error::usage("a trail needs a folder").fix("name one, such as audit")),
        path => Ok(Path::new(path)),
    }
}
