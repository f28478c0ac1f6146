//! After it rejects a row, a transform goes on as if the row's transaction had never come.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{
    Cell, Change, ErrorKind, Event, Operation, Result, Row, Table, Transaction, Transform,
};
use afterimage_script::{Recipe, Rules, Script};
use afterimage_settings::Settings;

const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY, note text); CREATE TABLE b (id int PRIMARY KEY, note text);
    CREATE TABLE merged (id int PRIMARY KEY, note varchar(3))";

fn transform(toml: &str, body: &str) -> Box<dyn Transform> {
    let known = [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS].concat();
    let (mut settings, mut rules) = (Settings::new(&known), Rules::default());
    let text = format!(
        "DECLARE SEEN 3; DESCRIPTION SQLDDL tables.sql AS MERGED;
         DATASTORE cdc:///bank OF UTSCDC AS CHANGES; DATASTORE RDBMS OF RELATIONAL AS OUT;
         PROCESS INTO OUT SELECT {{ {body} }} FROM CHANGES;"
    );
    let read = |_: &str| Ok(TABLES.into());
    let script = Script::load("test.sqd", text.as_bytes(), &mut settings, &mut None, &read);
    rules.add_toml("test.toml", toml, &|_| None).unwrap();
    let recipe = Recipe::new(&settings, rules, Some(script.unwrap()), &Schemas::default());
    Arc::new(recipe.unwrap().unwrap()).start(None, None, false).unwrap()
}

fn table(name: &str) -> Arc<Table> {
    let mut schemas = Schemas::default();
    schemas.add("tables.sql", TABLES.as_bytes()).unwrap();
    schemas.tables().find(|table| table.name.table == name).unwrap().into()
}

fn insert(name: &str, id: &str, note: &str) -> Change {
    Change::insert(table(name), [Cell::Value(id), Cell::Value(note)].into_iter().collect())
}

fn truncate(name: &str) -> Change {
    Change::new(table(name), Operation::Clear, Row::default(), Row::default(), false)
}

/// Applies one transaction, and returns what is sent, with a change as its `note`.
fn commit(transform: &mut dyn Transform, changes: &[Change]) -> Result<String> {
    let mut words = Vec::new();
    let mut emit = |event| match event {
        Event::Change(it) => words.push(it.after.get(1).value().unwrap_or("-").to_owned()),
        Event::Begin(_) => words.push("(".to_owned()),
        _ => words.push(")".to_owned()),
    };
    transform.apply(Event::Begin(Transaction::default()), &mut emit)?;
    changes.iter().try_for_each(|it| transform.apply(Event::Change(it.clone()), &mut emit))?;
    transform.apply(Event::End, &mut emit)?;
    Ok(words.concat())
}

const MAP: &str = "MERGED.ID = id MERGED.NOTE = note APPLY(OUT, MERGED)";

#[test]
fn every_step_rejects_a_bad_value_and_goes_on() {
    let rule = |text| format!("[[rules]]\ntable = 'a'\n{text}");
    for (toml, body) in [
        ("[[clean]]\ncolumns = ['note']\ncast = 'integer'".to_owned(), "REPLICATE(OUT)"),
        (rule("filter = 'note > 0'"), "REPLICATE(OUT)"),
        (rule("mask = { note = 'TO_NUMBER(note)' }"), "REPLICATE(OUT)"),
        (rule("compute = { n = '1 / (LENGTH(note) - 4)' }"), "REPLICATE(OUT)"),
        (String::new(), "REPLICATE(OUT) SEEN = note"),
        (String::new(), "REPLICATE(OUT, MERGED)"),
        (String::new(), MAP),
    ] {
        let transform = &mut *transform(&toml, body);
        let error =
            commit(transform, &[insert("a", "1", "1"), insert("a", "2", "four")]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected, "{error}");
        assert!(error.message().contains("a (id=2)"), "{error}");
        assert_eq!(commit(transform, &[insert("a", "3", "3")]).unwrap(), "(3)", "{toml}{body}");
    }
}

#[test]
fn variables_go_back_to_before_the_transaction() {
    let transform = &mut *transform("", "SEEN = STRING(SEEN, note) note = SEEN REPLICATE(OUT)");
    commit(transform, &[insert("a", "1", "x")]).unwrap();
    commit(transform, &[insert("a", "2", "y"), insert("a", "3", "long")]).unwrap_err();
    assert!(transform.changed_state().unwrap().contains(r#""SEEN":"x""#));
    assert_eq!(commit(transform, &[insert("a", "4", "z")]).unwrap(), "(xz)");
}

#[test]
fn a_truncate_that_was_not_sent_leaves_its_rows_in_a_shared_table() {
    let transform = &mut *transform("", MAP);
    commit(transform, &[insert("a", "1", "x")]).unwrap();
    commit(transform, &[truncate("a"), insert("b", "2", "long")]).unwrap_err();
    commit(transform, &[insert("b", "3", "y")]).unwrap();
    let refusal = commit(transform, &[truncate("b")]).unwrap_err();
    assert!(refusal.message().contains("holds rows of a and b"), "{refusal}");
}

#[test]
fn a_mistake_in_the_script_is_no_rejection() {
    let body = "MERGED.ID = id IF id > 1 MERGED.NOTE = note APPLY(OUT, MERGED)";
    let error = commit(&mut *transform("", body), &[insert("a", "1", "x")]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fatal, "{error}");
}
