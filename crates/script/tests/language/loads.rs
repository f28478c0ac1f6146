//! What rules and scripts make of loads and reloads.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::LoadStage::{Done, Fill, Reconcile};
use afterimage_model::{
    Cell, Change, Event, LoadStage, Operation, Table, TableSelection, Transaction, Transform,
};
use afterimage_script::{Recipe, Rules, Script};
use afterimage_settings::Settings;

const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
    CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE keyless (id int)";

/// A transform of the tables `a` and `b`. Its methods return what it sends, in words.
struct Pipeline {
    recipe: Arc<Recipe>,
    transform: Box<dyn Transform>,
    state: Option<String>,
}

impl Pipeline {
    fn with_rule(rule: &str) -> Self {
        Self::new(&format!("[[rules]]\ntable = 'a'\n{rule}"), None)
    }

    /// Both tables are mapped into `output`.
    fn with_output(output: &str, purpose: &str, rules: &str) -> Self {
        let script = format!(
            "DESCRIPTION SQLDDL tables.sql AS {output};
             DATASTORE cdc:///bank OF UTSCDC AS CHANGES;
             DATASTORE RDBMS OF RELATIONAL AS OUT DESCRIBED BY {output} FOR {purpose};
             PROCESS INTO OUT SELECT {{ {output}.ID = ID APPLY(OUT, {output}) }} FROM CHANGES;"
        );
        Self::new(rules, Some(&script))
    }

    fn new(toml: &str, script: Option<&str>) -> Self {
        let known = [afterimage_script::settings::SETTINGS, afterimage_formats::SETTINGS].concat();
        let (mut settings, mut rules) = (Settings::new(&known), Rules::default());
        let read = |_: &str| Ok(TABLES.into());
        let script = script.map(|text| {
            Script::load("test.sqd", text.as_bytes(), &mut settings, &mut None, &read).unwrap()
        });
        rules.add_toml("test.toml", toml, &|_| None).unwrap();
        let mut recipe =
            Recipe::new(&settings, rules, script, &Schemas::default()).unwrap().unwrap();
        recipe.survey(&[table("a"), table("b")], true).unwrap();
        let recipe = Arc::new(recipe);
        Self { transform: recipe.start(None, None, false).unwrap(), recipe, state: None }
    }

    fn restart(&mut self, reload: Option<&TableSelection>) {
        self.state = self.transform.changed_state().or(self.state.take());
        self.transform = self.recipe.start(self.state.as_deref(), reload, false).unwrap();
    }

    fn send(&mut self, events: impl IntoIterator<Item = Event>) -> String {
        let mut words = Vec::new();
        let mut emit = |event| match event {
            Event::Load(table, stage) => words.push(format!("{stage:?} {}", table.name)),
            Event::Change(it) => words.push(format!("{:?} {}", it.operation, it.table.name)),
            _ => {}
        };
        events.into_iter().for_each(|event| self.transform.apply(event, &mut emit).unwrap());
        words.join(", ").to_lowercase()
    }

    fn load(&mut self, names: &[&str], stage: LoadStage) -> String {
        self.send(names.iter().map(|name| Event::Load(table(name), stage.clone())))
    }

    fn bulk(&mut self, name: &str, operation: Operation) -> String {
        let row = Change::insert(table(name), [Cell::Value("1")].into_iter().collect());
        let begin = Event::Begin(Transaction { bulk: true, ..Transaction::default() });
        self.send([begin, Event::Change(Change { operation, ..row }), Event::End])
    }

    fn reload(&mut self, name: &str) -> [String; 3] {
        [self.load(&[name], Reconcile), self.bulk(name, Operation::Merge), self.load(&[name], Done)]
    }

    fn takes_merges(&mut self) -> bool {
        self.transform.takes_merges(&table("a")).unwrap()
    }
}

fn table(name: &str) -> Arc<Table> {
    let mut schemas = Schemas::default();
    schemas.add("tables.sql", TABLES.as_bytes()).unwrap();
    schemas.tables().find(|table| table.name.table == name).unwrap().into()
}

#[test]
fn a_rule_takes_a_loads_merge_for_an_insert() {
    for (rule, sent) in [
        ("to_table = 'c'", ["reconcile c", "merge c", "done c"]),
        ("filter = 'id > 1'", ["reconcile a", "", "done a"]),
        ("ignore = ['merge']", ["reconcile a", "merge a", "done a"]),
        ("replace = { merge = 'insert' }", ["reconcile a", "merge a", "done a"]),
        ("ignore = ['insert']", ["fill a", "", "done a"]),
        ("ignore = ['delete']", ["fill a", "merge a", "done a"]),
    ] {
        let mut pipeline = Pipeline::with_rule(rule);
        assert_eq!(pipeline.reload("a"), sent, "{rule}");
        assert!(pipeline.takes_merges());
        let is_cleared = !pipeline.bulk("a", Operation::Clear).is_empty();
        assert_eq!(is_cleared, sent[0].starts_with("reconcile"), "{rule}");
    }
}

#[test]
fn a_history_is_only_added_to() {
    for output in ["keyed", "keyless"] {
        let mut pipeline = Pipeline::with_output(output, "INSERT", "");
        assert!(!pipeline.takes_merges());
        assert_eq!(pipeline.reload("a"), ["", &format!("insert {output}"), ""]);
        assert_eq!(pipeline.bulk("a", Operation::Clear), "");
        pipeline.bulk("b", Operation::Insert);
        pipeline.restart(Some(&TableSelection::new(["a"])));
    }
}

#[test]
fn an_output_with_no_key_is_cleared_and_takes_inserts() {
    let mut pipeline = Pipeline::with_output("keyless", "CHANGE", "");
    assert!(!pipeline.takes_merges());
    pipeline.bulk("a", Operation::Insert);
    assert_eq!(pipeline.reload("a"), ["reconcile keyless", "insert keyless", "done keyless"]);
    assert_eq!(pipeline.reload("b"), ["fill keyless", "insert keyless", "done keyless"]);
    let refusal = pipeline.transform.apply(Event::Load(table("a"), Reconcile), &mut |_| {});
    assert!(refusal.unwrap_err().to_string().contains("--reload a,b"));
}

#[test]
fn a_shared_output_is_swept_only_when_all_its_feeders_are_reloaded() {
    let mut pipeline = Pipeline::with_output("keyed", "CHANGE", "");
    pipeline.bulk("a", Operation::Insert);
    assert_eq!(pipeline.reload("a"), ["reconcile keyed", "merge keyed", "done keyed"]);
    pipeline.bulk("b", Operation::Insert);
    assert_eq!(pipeline.reload("a"), ["fill keyed", "merge keyed", "done keyed"]);

    assert_eq!(pipeline.load(&["a", "b"], Reconcile), "fill keyed, reconcile keyed");
    pipeline.restart(None);
    assert_eq!(pipeline.load(&["a"], Done), "");
    assert_eq!(pipeline.load(&["b", "b"], Done), "done keyed");

    // The rows that `a` has sent by the time that `b` joins it were not noted.
    pipeline.load(&["a"], Reconcile);
    pipeline.bulk("a", Operation::Merge);
    assert_eq!(pipeline.load(&["b"], Reconcile), "fill keyed");
    assert_eq!(pipeline.load(&["a", "b"], Done), "done keyed");

    // A reload that is given up must not end in a sweep.
    pipeline.load(&["a", "b"], Reconcile);
    pipeline.restart(None);
    assert_eq!(pipeline.load(&["a"], Fill), "fill keyed");
    pipeline.load(&["a", "b"], Reconcile);
    assert_eq!(pipeline.send([Event::Drop(table("b"))]), "fill keyed");
}

#[test]
fn one_feeders_history_survives_a_reload_of_everything() {
    let rule = "[[rules]]\ntable = 'b'\nignore = ['delete']";
    let mut pipeline = Pipeline::with_output("keyed", "CHANGE", rule);
    pipeline.bulk("a", Operation::Insert);
    pipeline.bulk("b", Operation::Insert);
    pipeline.restart(Some(&TableSelection::default()));
    assert_eq!(pipeline.load(&["a", "b"], Reconcile), "fill keyed, fill keyed");
}
