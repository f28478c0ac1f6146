//! Runs a script on one update of `public.payment`.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{
    Cell, Change, Error, Event, Operation, Origin, Result, Row, Table, Transaction,
};
use afterimage_script::{Recipe, Rules, Script};
use afterimage_settings::{KEY, Settings};

const TABLES: &str = "
    CREATE TABLE public.payment (id int PRIMARY KEY, amount numeric(9, 2), memo text);
    CREATE TABLE total (code text PRIMARY KEY, amount numeric(9, 1))";

/// `body` starts on line 2.
pub fn process(body: &str) -> String {
    format!(
        "PROCESS INTO FEED SELECT {{\n{body}\n}} FROM CHANGES;
         DECLARE V 3 'abc';
         DESCRIPTION SQLDDL tables.sql AS TOTAL;
         DATASTORE cdc:///bank OF UTSCDC AS CHANGES;
         DATASTORE kafka://broker:9092/feed OF JSON AS FEED;"
    )
}

pub fn run(script: impl AsRef<[u8]>) -> Result<Vec<Change>> {
    run_with_rules(script.as_ref(), "")
}

pub fn run_with_rules(script: &[u8], toml: &str) -> Result<Vec<Change>> {
    let (script, settings) = load(script, &[], &[])?;
    send_update(script, &settings, toml)
}

pub fn run_among(script: &str, files: &[(&str, &str)]) -> Result<Vec<Change>> {
    let (script, settings) = load(script, files, &[])?;
    send_update(script, &settings, "")
}

/// Returns the settings as the script leaves them.
pub fn load(
    script: impl AsRef<[u8]>,
    files: &[(&str, &str)],
    given: &[(&str, &str)],
) -> Result<(Script, Settings)> {
    let known =
        [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS, &[KEY]].concat();
    let pairs = [&[("hash.key", "pepper"), ("param", "PREFIX=bank")], given].concat();
    let mut settings = Settings::from_pairs(&known, &pairs)?;
    let read = |path: &str| {
        let mut files = files.iter().chain(&[("tables.sql", TABLES)]);
        let content = files.find(|(name, _)| *name == path).map(|it| it.1.into());
        content.ok_or(std::io::ErrorKind::NotFound.into())
    };
    let script = Script::load("test.sqd", script.as_ref(), &mut settings, &mut None, &read)?;
    Ok((script, settings))
}

pub fn send_update(script: Script, settings: &Settings, toml: &str) -> Result<Vec<Change>> {
    let mut rules = Rules::default();
    rules.add_toml("test.toml", toml, &|_| None)?;
    let update = update();
    let Some(mut recipe) = Recipe::new(settings, rules, Some(script), &Schemas::default())? else {
        return Ok(vec![update]);
    };
    recipe.survey(std::slice::from_ref(&update.table), true)?;
    let (mut transform, mut sent) = (Arc::new(recipe).start(None, None, false)?, Vec::new());
    for event in [Event::Begin(transaction()), Event::Change(update), Event::End] {
        transform.apply(event, &mut |event| {
            if let Event::Change(change) = event {
                sent.push(change);
            }
        })?;
    }
    Ok(sent)
}

/// `None` for null.
#[track_caller]
pub fn evaluate(expression: &str) -> Option<String> {
    let body = format!("CDC_SET_METADATA(user_data, {expression}) REPLICATE(FEED)");
    let sent = run(process(&body)).unwrap_or_else(|error| panic!("{expression}: {error}"));
    sent[0].address().unwrap().user_data.as_deref().map(String::from)
}

pub fn user_data(sent: &[Change]) -> &str {
    sent[0].address().unwrap().user_data.as_deref().unwrap()
}

/// Each as `Update t 1|a > 1|-`, where `-` is null.
pub fn shown(sent: &[Change]) -> Vec<String> {
    let row = |row: &Row| Vec::from_iter(row.cells().map(|it| it.value().unwrap_or("-"))).join("|");
    let change = |Change { operation, table, before, after, .. }: &Change| {
        let images = [before, after].into_iter().filter(|it| !it.is_empty()).map(row);
        format!("{operation:?} {} {}", table.name.table, Vec::from_iter(images).join(" > "))
    };
    sent.iter().map(change).collect()
}

#[track_caller]
pub fn assert_says(error: &Error, phrases: &[&str]) {
    let shown = format!("{}\n{}", error.message(), error.remedy().unwrap());
    assert!(phrases.iter().all(|phrase| shown.contains(phrase)), "{phrases:?} are not in {shown}");
}

fn payment() -> Arc<Table> {
    let mut schemas = Schemas::default();
    schemas.add("tables.sql", TABLES.as_bytes()).unwrap();
    schemas.tables().find(|table| table.name.table == "payment").unwrap().into()
}

fn update() -> Change {
    let row = |id, amount| [Cell::Value(id), Cell::Value(amount), Cell::Null].into_iter().collect();
    let (before, after) = (row("6", "99.00"), row("7", "120.50"));
    Change::new(payment(), Operation::Update, before, after, true)
}

fn transaction() -> Transaction {
    let origin = Origin { user: "teller7".into(), name: "PAYOUT".into(), ..Origin::default() };
    Transaction {
        id: Some("00000001000000A0".into()),
        committed_at: "2025-03-14T09:30:00.25Z".parse().ok(),
        bulk: false,
        origin: Some(origin.into()),
    }
}
