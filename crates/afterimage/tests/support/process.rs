//! Runs the binary.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use afterimage_testbed::{unique, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::Folder;

/// A command line, which can be run any number of times.
#[derive(Clone, Default)]
pub struct Afterimage {
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    survives_file_limits: bool,
    folder: Option<String>,
    /// The pipeline's name, if it has one.
    pub name: String,
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    output: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Afterimage {
    pub fn command(arguments: &[&str]) -> Self {
        Self::default().with(arguments)
    }

    /// `replicate`, in Unisys format, under a name of its own: slots are shared by a whole server.
    pub fn replicate(source: impl AsRef<OsStr>, target: impl AsRef<OsStr>) -> Self {
        let [source, target] = [source.as_ref(), target.as_ref()].map(|end| end.to_str().unwrap());
        Self::command(&["replicate", source, target, "--format", "unisys"]).named(&unique("test"))
    }

    pub fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self.with(&["--name", name]) }
    }

    pub fn with(&self, arguments: &[&str]) -> Self {
        let mut more = self.clone();
        more.arguments.extend(arguments.iter().map(|argument| (*argument).to_owned()));
        more
    }

    pub fn set(&self, setting: &str) -> Self {
        self.with(&["--set", setting])
    }

    pub fn variable(&self, name: &str, value: &str) -> Self {
        let mut more = self.clone();
        more.variables.push((name.to_owned(), value.to_owned()));
        more
    }

    pub fn in_folder(&self, folder: &Folder) -> Self {
        Self { folder: Some(folder.path("")), ..self.clone() }
    }

    /// A write past the limit on a file's size then fails, as on a full disk, and does not kill it.
    pub fn surviving_file_limits(&self) -> Self {
        Self { survives_file_limits: true, ..self.clone() }
    }

    /// Another command, for the same pipeline.
    pub fn verb(&self, verb: &str) -> Self {
        let mut other = self.clone();
        other.arguments[0] = verb.to_owned();
        other
    }

    pub fn removal(&self) -> Self {
        self.verb("remove")
    }

    /// `reload TABLES`, for the same pipeline.
    pub fn reload(&self, tables: &str) -> Self {
        let mut reload = self.verb("reload");
        reload.arguments.insert(1, tables.to_owned());
        reload
    }

    /// `parked ACTION`, for the same pipeline.
    pub fn parked(&self, action: &str) -> Self {
        let mut parked = self.clone();
        parked.arguments.splice(..2, ["parked", action].map(String::from));
        parked
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn slot(&self) -> String {
        format!("afterimage_{}", self.name)
    }

    pub fn start(&self) -> Running {
        self.start_with_input(Stdio::null())
    }

    pub fn start_with_input(&self, input: impl Into<Stdio>) -> Running {
        let output = TempDir::new().unwrap();
        let binary = env!("CARGO_BIN_EXE_afterimage");
        let mut command = Command::new(if self.survives_file_limits { "/bin/sh" } else { binary });
        if self.survives_file_limits {
            command.args(["-c", r#"trap "" XFSZ; exec "$0" "$@""#, binary]);
        }
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        let child = command
            .args(&self.arguments)
            .env_clear()
            .envs(self.variables.iter().cloned())
            .stdin(input)
            .stdout(File::create(output.path().join("out")).unwrap())
            .stderr(File::create(output.path().join("err")).unwrap())
            .spawn()
            .unwrap();
        Running { child, output }
    }

    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.start().wait()
    }

    /// Runs with `--once`, and must succeed.
    #[track_caller]
    pub fn catch_up(&self) -> Outcome {
        self.with(&["--once"]).run().succeeds()
    }

    /// Runs with `--once`, and must fail as [`Outcome::fails_with`] says.
    #[track_caller]
    pub fn refuses(&self, phrases: &[&str]) -> Outcome {
        self.with(&["--once"]).run().fails_with(phrases)
    }
}

impl Running {
    pub fn stdout(&self) -> String {
        self.read("out")
    }

    pub fn stderr(&self) -> String {
        self.read("err")
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(stream)).unwrap()).into_owned()
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for `condition`, and fails at once if the process ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            let was_alive = self.is_alive();
            let holds = condition();
            assert!(holds || was_alive, "it ended before {what}");
            holds
        });
    }

    #[track_caller]
    pub fn until_it_says(&mut self, phrase: &str) {
        let log = self.output.path().join("err");
        self.until(phrase, || fs::read_to_string(&log).is_ok_and(|said| said.contains(phrase)));
    }

    /// Waits until a database source has begun to load tables.
    #[track_caller]
    pub fn until_loading(&mut self) {
        self.until_it_says("loading");
    }

    /// Waits until a database source has opened its log.
    #[track_caller]
    pub fn until_following(&mut self) {
        self.until_it_says("following changes");
    }

    /// Waits until the process has found that another copy holds the pipeline.
    #[track_caller]
    pub fn until_standby(&mut self) {
        self.until_it_says("standby");
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// `kill -9`, of a process that must not have ended by itself.
    #[track_caller]
    pub fn kill(mut self) -> Outcome {
        assert!(self.is_alive(), "it ended before it was killed");
        self.child.kill().unwrap();
        self.wait()
    }

    /// SIGTERM, which must end it cleanly.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.signal(Signal::TERM);
        self.wait().succeeds()
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        wait_until("the process to end", || !self.is_alive());
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("a process said:\n{}", self.stderr());
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Status 1, and exactly one error, which has a remedy and each of `phrases`.
    #[track_caller]
    pub fn fails_with(self, phrases: &[&str]) -> Self {
        assert!(self.stderr.contains("\n  fix: "), "no remedy in:\n{}", self.stderr);
        self.ends_in_error(1, phrases)
    }

    #[track_caller]
    pub fn shows_wrong_usage(self, phrases: &[&str]) -> Self {
        self.ends_in_error(2, phrases)
    }

    #[track_caller]
    fn ends_in_error(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        let log = format!("\n{}", self.stderr);
        let errors: Vec<_> = log.split("\nerror: ").skip(1).collect();
        assert_eq!(errors.len(), 1, "{log}");
        for phrase in phrases {
            assert!(errors[0].contains(phrase), "no {phrase:?} in:{log}");
        }
        self
    }

    #[track_caller]
    pub fn says(self, phrase: &str) -> Self {
        assert!(self.stderr.contains(phrase), "no {phrase:?} in:\n{}", self.stderr);
        self
    }
}
