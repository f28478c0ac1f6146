//! A pipeline that is checked, repaired with what `check` printed, and run.

use std::process::Command;

use afterimage_testbed::unique;

use crate::support::{Afterimage, Outcome};

pub const PASSWORD: &str = "hunter2";

pub struct CheckedPipeline {
    ends: [String; 2],
    options: Vec<String>,
}

impl CheckedPipeline {
    pub fn new(source: &str, target: &str) -> Self {
        let pipeline = Self { ends: [source, target].map(String::from), options: Vec::new() };
        pipeline.with(&["--name", &unique("test")])
    }

    pub fn with(mut self, options: &[&str]) -> Self {
        self.options.extend(options.iter().map(|option| (*option).to_owned()));
        self
    }

    pub fn command(&self, verb: &str) -> Afterimage {
        let words = self.ends.iter().chain(&self.options).map(String::as_str);
        Afterimage::command(&[verb]).with(&Vec::from_iter(words))
    }

    #[track_caller]
    pub fn check(&self) -> Outcome {
        let outcome = self.command("check").run();
        assert!(!format!("{outcome:?}").contains(PASSWORD), "{outcome:?}");
        outcome
    }

    /// There must be one problem for each phrase, and no other.
    #[track_caller]
    pub fn problems(&self, phrases: &[&str]) -> Vec<String> {
        let report = self.check().fails_with(&["found "]).stdout;
        let problems = report.split("\n\n").filter(|it| it.starts_with("problem in the "));
        let problems = Vec::from_iter(problems.map(String::from));
        for phrase in phrases {
            assert!(problems.iter().any(|it| it.contains(phrase)), "no {phrase:?} in:\n{report}");
        }
        assert_eq!(problems.len(), phrases.len(), "{report}");
        problems
    }

    /// Applies every remedy. `execute` runs SQL at the `source` or the `target`.
    #[track_caller]
    pub fn repair(&mut self, phrases: &[&str], execute: impl Fn(&str, &str)) {
        for problem in self.problems(phrases) {
            let end = problem.split([' ', ':']).nth(3).unwrap();
            for line in problem.lines() {
                match line.split_once(": ") {
                    Some(("  sql", sql)) => execute(end, sql),
                    Some(("  run", command)) => _ = shell(command),
                    Some(("  add", options)) => {
                        let words = shell(&format!("printf '%s\\n' {options}"));
                        self.options.extend(words.lines().map(String::from));
                    }
                    _ => {}
                }
            }
        }
    }

    #[track_caller]
    pub fn passes_and_replicates(&self) {
        let outcome = self.check();
        assert!(
            outcome.code == Some(0) && outcome.stdout.ends_with("no problems\n"),
            "{outcome:#?}"
        );
        self.command("replicate").catch_up();
    }
}

pub fn no_sql(_: &str, sql: &str) {
    panic!("no SQL should be needed, but there is {sql}");
}

/// The URL with another user, whose password is [`PASSWORD`].
pub fn as_user(url: &str, user: &str) -> String {
    let (scheme, place) = (url.split_once("://").unwrap().0, url.split_once('@').unwrap().1);
    format!("{scheme}://{}:{PASSWORD}@{place}", user.replace(' ', "%20"))
}

fn shell(line: &str) -> String {
    let output = Command::new("sh").args(["-c", line]).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}
