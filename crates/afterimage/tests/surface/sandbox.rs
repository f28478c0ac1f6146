//! Runs the binary under test, or the one that is being recorded.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use afterimage_testbed::{Database, wait_until};
use tempfile::TempDir;

/// The released binary, when the suite is asked to record.
pub fn recorded_binary() -> Option<PathBuf> {
    std::env::var_os("AFTERIMAGE_RECORD_FROM").map(PathBuf::from)
}

/// A URL without TLS, whose setup would take most of a short run's time.
pub fn plain_url(database: &Database) -> String {
    format!("{}?sslmode=disable", database.url())
}

/// A working directory. Commands name their files relative to it, so no fixture holds a path of
/// the machine that recorded it.
pub struct Sandbox(TempDir);

/// A process that serves HTTP. It is killed when dropped.
pub struct Server {
    child: Child,
    pub url: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Runs `sql` in a SQLite file, which it makes if need be.
    #[track_caller]
    pub fn sqlite(&self, name: &str, sql: &str) {
        rusqlite::Connection::open(self.path(name)).unwrap().execute_batch(sql).unwrap();
    }

    /// `line` is the arguments, with a space between them.
    pub fn command(&self, line: &str) -> Command {
        let built = || env!("CARGO_BIN_EXE_afterimage").into();
        let mut command = Command::new(recorded_binary().unwrap_or_else(built));
        command.args(line.split_whitespace()).current_dir(&self.0).env_clear().stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn stdout(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.run(line);
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// `line` must have `--listen`.
    #[track_caller]
    pub fn serve(&self, line: &str) -> Server {
        let log = File::create(self.path("server.log")).unwrap();
        let child = self.command(line).stderr(log).spawn().unwrap();
        let mut server = Server { child, url: String::new() };
        wait_until("it listens", || {
            let log = fs::read_to_string(self.path("server.log")).unwrap();
            assert!(server.child.try_wait().unwrap().is_none(), "{line}: {log}");
            let address = log.split_once("listening on ").and_then(|it| it.1.split_once('\n'));
            server.url = address.unwrap_or_default().0.replace("0.0.0.0", "127.0.0.1");
            address.is_some()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
