//! The fixtures in `released/`, and the comparison of lists of facts.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::recorded_binary;

/// The ends of the JSON paths whose values are a fixed vocabulary, which a client may branch on.
const ENUMERATIONS: &str = ".at .kind .level .operation .phase .row_data .state .status .subject $.source $.target $.trails[]";

pub fn read_fixture(name: &str) -> Vec<u8> {
    let path = Path::new("tests/surface/released").join(name);
    fs::read(path).unwrap_or_else(|error| panic!("cannot read the fixture {name}: {error}"))
}

/// What the release gave in place of `current`. While recording, that is `current` itself.
pub fn released(name: &str, current: &[u8]) -> Vec<u8> {
    if recorded_binary().is_some() {
        let path = Path::new("tests/surface/released").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, current).unwrap();
    }
    read_fixture(name)
}

/// Statements about the binary, one a line.
#[derive(Default)]
pub struct Facts(BTreeSet<String>);

impl Facts {
    pub fn add(&mut self, subject: &str, fact: impl AsRef<str>) {
        self.0.insert(format!("{subject}: {}", fact.as_ref()));
    }

    /// Adds the path and type of every part of `value`. An array's items share one path.
    pub fn add_shape(&mut self, subject: &str, value: &Value) {
        self.add_part(subject, "$", value);
    }

    fn add_part(&mut self, subject: &str, path: &str, value: &Value) {
        let is_enumeration = ENUMERATIONS.split(' ').any(|end| path.ends_with(end));
        let kind = match value {
            Value::Null => "null".to_owned(),
            Value::Bool(_) => "a boolean".to_owned(),
            Value::Number(number) if number.is_f64() => "a float".to_owned(),
            Value::Number(_) => "an integer".to_owned(),
            Value::String(_) if is_enumeration => value.to_string(),
            Value::String(_) => "a string".to_owned(),
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_part(subject, &format!("{path}[]"), item));
                "an array".to_owned()
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.add_part(subject, &format!("{path}.{name}"), member);
                }
                "an object".to_owned()
            }
        };
        self.add(subject, format!("{path} is {kind}"));
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|fact| keep(fact));
    }

    /// Fails unless every fact in the fixture `name` is among these.
    #[track_caller]
    pub fn assert_keeps(&self, name: &str) {
        let current: String = self.0.iter().map(|fact| format!("{fact}\n")).collect();
        let released = String::from_utf8(released(name, current.as_bytes())).unwrap();
        assert!(!released.is_empty(), "{name} holds no facts");
        let lost = self.lost_from(&released);
        let new = current.lines().filter(|fact| !released.lines().any(|it| it == *fact));
        assert!(
            lost.is_empty(),
            "these facts of {name} do not hold:\n{}\n\nthese are new:\n{}",
            lost.join("\n"),
            Vec::from_iter(new).join("\n")
        );
    }

    fn lost_from<'a>(&self, released: &'a str) -> Vec<&'a str> {
        // A flag that has become optional is still taken.
        let is_relaxed = |fact: &str| {
            let subject = fact.split_once(": requires [").map(|(subject, _)| subject);
            subject.is_some_and(|subject| self.0.contains(&format!("{subject}: requires []")))
        };
        released.lines().filter(|fact| !self.0.contains(*fact) && !is_relaxed(fact)).collect()
    }
}

#[test]
fn an_addition_passes_and_a_removal_or_change_fails() {
    let shape = |json: &str| {
        let mut facts = Facts::default();
        facts.add_shape("report", &serde_json::from_str(json).unwrap());
        facts
    };
    let released = Vec::from_iter(shape(r#"{"rows":[{"kind":"extra","n":1}]}"#).0).join("\n");
    let lost = |json| shape(json).lost_from(&released);
    assert_eq!(lost(r#"{"rows":[{"kind":"extra","n":2,"new":true}]}"#), [""; 0]);
    assert_eq!(lost(r#"{"rows":[{"kind":"extra"}]}"#), ["report: $.rows[].n is an integer"]);
    assert_eq!(
        lost(r#"{"rows":[{"kind":"surplus","n":"1"}]}"#),
        [r#"report: $.rows[].kind is "extra""#, "report: $.rows[].n is an integer"]
    );
}
