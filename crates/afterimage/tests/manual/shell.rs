//! Runs a page's commands in a shell, as a reader would.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use afterimage_testbed::host::{env_file, paths};
use afterimage_testbed::{unique, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

/// Each fenced block's language and text.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// A folder that has the examples, and `afterimage` and `psql` on its path.
pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::os::unix::fs::symlink(
            paths::workspace().join("examples"),
            folder.path().join("examples"),
        )
        .unwrap();
        Self(folder)
    }

    /// Puts another program on its path.
    pub fn with_program(self, program: &Path) -> Self {
        let link = self.0.path().join(program.file_name().unwrap());
        std::os::unix::fs::symlink(program, link).unwrap();
        self
    }

    /// Runs each `sh` block but the one that exports `variables`. What one prints must be the
    /// `text` block that follows it, if one does.
    pub fn follow(&self, page: &str, variables: &[(&str, String)]) {
        let (mut script, mut expected, mut last) = (String::new(), Vec::new(), 0);
        for (number, (language, text)) in blocks(page).enumerate() {
            match language {
                "sh" if text.starts_with("export ") => {
                    let names = text.lines().map(|line| line[7..].split_once('=').unwrap().0);
                    assert!(names.eq(variables.iter().map(|(name, _)| *name)), "{text}");
                }
                "sh" => {
                    script += &format!("exec > printed{number}\n{text}");
                    last = number;
                }
                "text" => expected.push((last, text)),
                _ => {}
            }
        }
        assert!(!expected.is_empty(), "the page promises nothing");
        // Slots and checkpoint topics are named after pipelines, and all tests share the servers.
        self.run(&script.replace("--name ", &format!("--name {}_", unique("test"))), variables);
        for (number, text) in expected {
            assert_eq!(self.read(&format!("printed{number}")), text);
        }
    }

    pub fn run(&self, script: &str, variables: &[(&str, String)]) {
        let ours = Path::new(env!("CARGO_BIN_EXE_afterimage")).parent().unwrap().display();
        let (postgres, rest) = (env_file::get("POSTGRES_BIN").unwrap(), env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", &format!("exec 2> said\n{script}")]);
        let others = self.0.path().display();
        shell.current_dir(&self.0).env("PATH", format!("{ours}:{postgres}:{others}:{rest}"));
        let mut shell = shell.envs(variables.iter().cloned()).process_group(0).spawn().unwrap();
        let _group = Group(Pid::from_child(&shell));
        wait_until("the commands have ended", || shell.try_wait().unwrap().is_some());
        assert!(shell.wait().unwrap().success(), "{}", self.read("said"));
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }
}

/// Ends whatever the shell left running.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
