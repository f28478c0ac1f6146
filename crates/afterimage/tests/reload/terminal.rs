//! SIGHUP, sent because the terminal has gone.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use afterimage_testbed::wait_until;
use tempfile::NamedTempFile;

use crate::fixtures::{Configured, labels, shop};
use crate::support::Store;

pub const AFTERIMAGE: &str = env!("CARGO_BIN_EXE_afterimage");

/// A command whose terminal has been closed. Dropping it sends SIGTERM.
pub struct HungUp {
    supervisor: Child,
    output: NamedTempFile,
}

impl HungUp {
    /// Closes the terminal once it has shown `text`.
    pub fn after(text: &str, command: &[&str]) -> Self {
        let output = NamedTempFile::new().unwrap();
        let mut python = Command::new("python3");
        python.args(["tests/reload/on_terminal.py", text]).args(command);
        python.stdin(Stdio::piped()).stdout(File::create(&output).unwrap());
        let hung_up = Self { supervisor: python.spawn().unwrap(), output };
        wait_until(text, || hung_up.said().contains("hung up"));
        hung_up
    }

    fn said(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// The exit status, or minus the signal.
    pub fn wait(&mut self) -> i32 {
        wait_until("the command to end", || self.supervisor.try_wait().unwrap().is_some());
        self.said().lines().last().unwrap().parse().unwrap()
    }
}

#[test]
fn a_pipeline_ends_with_its_terminal() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let configured = Configured::new(&source.url(), &copy.url(), "");
    let (source, other) = (source.url(), Store::sqlite());
    for ends in [["--config", &configured.path], [&source, &other.url()]] {
        let command = [&[AFTERIMAGE, "replicate"][..], &ends].concat();
        assert_eq!(HungUp::after("following changes", &command).wait(), -1, "{ends:?}");
    }
}

#[test]
fn under_nohup_it_outlives_its_terminal_and_keeps_its_tables() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let configured = Configured::new(&source.url(), &copy.url(), "");
    // The file is edited before the hangup, by someone who has not asked for it to be read.
    let script = r#"
        (until grep -qs following "$1.log"; do sleep 0.05; done
         echo "tables = 'part'" >> "$1"; echo edited) &
        exec nohup "$0" replicate --config "$1" > "$1.log" 2>&1"#;
    let mut hung_up = HungUp::after("edited", &["sh", "-c", script, AFTERIMAGE, &configured.path]);
    // The pipeline takes a request only at its next look, by when it has seen the signal.
    configured.replicate.reload("part").run().succeeds().says("is reloading");
    source.execute("INSERT INTO sale VALUES (2, 'second')");
    wait_until("the change is delivered", || labels(&copy, "sale") == ["first", "second"]);
    drop(hung_up.supervisor.stdin.take());
    assert_eq!(hung_up.wait(), 0);
    let log = fs::read_to_string(format!("{}.log", configured.path)).unwrap();
    assert!(!log.contains("configuration"), "{log}");
}
