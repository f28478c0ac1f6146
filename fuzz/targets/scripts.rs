//! Scripts and rules: parsed, bound to `tables.sql`, and run on each kind of event. The input is a
//! script, then perhaps rules in TOML, then perhaps the cells of a row of untyped text.

#![no_main]

use std::sync::{Arc, LazyLock};

use afterimage_formats::Schemas;
use afterimage_fuzz::{check, limit_memory, pieces};
use afterimage_model::{
    Alteration, Cell, Change, Column, Event, Occupancy, Operation, Result, Row, Table, Transaction,
    Type,
};
use afterimage_script::{Recipe, Rules, Script};
use afterimage_settings::Settings;

const TABLES: &[u8] = include_bytes!("tables.sql");
const OLD_ROW: &str = "6|-99.00|né|ab  |1e300|false|C3A9|0044-03-15 BC|24:00:00|infinity";
const NEW_ROW: &str = "7|120.50|rent|abcd|NaN|true|00FF|2025-03-14|09:30:00.25|\
    2025-03-14 09:30:00|2025-03-14 09:30:00+00|0a1b2c3d-0000-4000-8000-00000000abcd|{}|{1.5}|1 day";

static TABLE: LazyLock<Arc<Table>> = LazyLock::new(|| {
    let mut schemas = Schemas::default();
    schemas.add("tables.sql", TABLES).expect("a sound schema");
    schemas.tables().next().expect("a table").into()
});

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = run(input);
});

fn run(input: &[u8]) -> Result<()> {
    let mut pieces = pieces(input);
    let Some(mut recipe) = recipe(pieces.next().unwrap_or_default(), pieces.next())? else {
        return Ok(());
    };
    let (table, new_row) = match pieces.next() {
        // A feed's tables are not known beforehand, and may hold any text.
        Some(cells) => (untyped(), row(&String::from_utf8_lossy(cells))),
        None => {
            let tables = std::slice::from_ref(&*TABLE);
            recipe.check_rules_match(tables)?;
            recipe.survey(tables, true)?;
            (TABLE.clone(), row(NEW_ROW))
        }
    };
    let recipe = Arc::new(recipe);
    let mut transform = recipe.start(None, None, false)?;
    for event in events(table, new_row) {
        transform.apply(event, &mut |event| check(&event))?;
    }
    let state = transform.changed_state();
    assert!(recipe.start(state.as_deref(), None, false).is_ok(), "cannot resume from {state:?}");
    Ok(())
}

fn recipe(script: &[u8], toml: Option<&[u8]>) -> Result<Option<Recipe>> {
    let known = [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS].concat();
    let pairs = [("hash.key", "pepper"), ("param", "P=bank")];
    let mut settings = Settings::from_pairs(&known, &pairs).expect("sound settings");
    let read = |path: &str| match path {
        "t.sql" => Ok(TABLES.into()),
        _ => Err(std::io::ErrorKind::NotFound.into()),
    };
    let script = Script::load("script", script, &mut settings, &mut None, &read)?;
    let mut rules = Rules::default();
    let variable = |name: &str| (name == "P").then(|| "bank".to_owned());
    rules.add_toml("rules", &String::from_utf8_lossy(toml.unwrap_or_default()), &variable)?;
    Recipe::new(&settings, rules, Some(script), &Schemas::default())
}

fn untyped() -> Arc<Table> {
    let columns = TABLE.columns.iter().map(|column| Column::new(&column.name, Type::Untyped));
    Arc::new(Table { columns: columns.collect(), ..Table::clone(&TABLE) })
}

/// Columns past the last cell are null.
fn row(cells: &str) -> Row {
    let cells = cells.split('|').map(Cell::Value).chain(std::iter::repeat(Cell::Null));
    cells.take(TABLE.columns.len()).collect()
}

fn events(table: Arc<Table>, new: Row) -> [Event; 9] {
    let change = |operation, before, after| {
        Event::Change(Change::new(table.clone(), operation, before, after, true))
    };
    let mut wider = Table::clone(&table);
    wider.columns.push(Column::new("added", Type::Integer));
    let wider = Arc::new(wider);
    let alteration = Alteration { old: table.clone(), new: wider.clone(), filling: Row::default() };
    let (id, committed_at) = (Some("A0".to_owned()), "2025-03-14T09:30:00.25Z".parse().ok());
    [
        Event::Create(table.clone(), Occupancy::Any),
        Event::Begin(Transaction { id, committed_at, ..Transaction::default() }),
        change(Operation::Insert, Row::default(), new.clone()),
        change(Operation::Update, row(OLD_ROW), new),
        change(Operation::Delete, row(OLD_ROW), Row::default()),
        Event::Change(Change::clear(table.clone())),
        Event::Alter(Arc::new(alteration)),
        Event::End,
        Event::Drop(wider),
    ]
}
