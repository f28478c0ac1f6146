//! Every setting, with its default and its choices.
//!
//! No command prints them all, so they are read from the table in `docs/settings.md`, which a unit
//! test holds equal to the definitions. The binary must then accept each key and value of it.

use crate::facts::Facts;
use crate::sandbox::Sandbox;

const REFERENCE: &str = include_str!("../../../../docs/settings.md");

#[test]
fn every_setting_keeps_its_default_and_choices() {
    let (mut facts, mut pairs) = (Facts::default(), String::new());
    for row in REFERENCE.lines().filter(|line| line.starts_with("| `")) {
        let cells = Vec::from_iter(row[2..].split(" | ").map(|cell| cell.trim_matches('`')));
        let [key, flag, value, default, ..] = cells[..] else { panic!("a short row: {row}") };
        facts.add(key, format!("the default is {default:?}"));
        if !flag.is_empty() {
            facts.add(key, format!("the flag is {flag}"));
        }
        let examples = match value {
            "N" => vec!["1", "4000000000"],
            "OCTAL" => vec!["0640"],
            _ if value.contains(r"\|") => value.split(r"\|").collect(),
            _ => vec!["text"],
        };
        for example in examples {
            facts.add(key, format!("takes {example}"));
            pairs += &format!(" --set {}={example}", key.replace('*', "client.id"));
        }
    }
    facts.assert_keeps("settings.txt");

    // `sql` checks every setting that it is given, and acts on next to none.
    let sandbox = Sandbox::new();
    let command = "sql sqlite:app.db --trail audit --user ada ;";
    sandbox.sqlite("app.db", "CREATE TABLE text (id INTEGER PRIMARY KEY)");
    sandbox.stdout(&format!("{command}{pairs}"));
    for refused in ["unheard_of=1", "load=unheard_of"] {
        assert_eq!(sandbox.run(&format!("{command} --set {refused}")).status.code(), Some(2));
    }
}
