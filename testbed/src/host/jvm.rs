//! What the brokers have in common: each runs in a JVM and logs a line when it is ready.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Result, bail, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{end_process, paths, poll};

pub trait JavaServer {
    const NAME: &str;
    /// The ports open well before a broker can serve requests.
    const READY_LINE: &str;

    fn java(&self) -> Result<Command>;

    /// Starts the server through `spawn`, and waits until it is ready.
    fn launch(&self, log: &Path, spawn: impl Fn(&mut Command) -> Result<Child>) -> Result<Child> {
        let output = File::options().create(true).append(true).open(log)?;
        let logged_before = usize::try_from(output.metadata()?.len())?;
        let mut server = spawn(self.java()?.stdout(output.try_clone()?).stderr(output))?;
        let ready = poll(&format!("{} has started (see {})", Self::NAME, log.display()), || {
            let logged = String::from_utf8_lossy(&fs::read(log)?[logged_before..]).into_owned();
            if let Some(status) = server.try_wait()? {
                bail!("{} ended with {status}:\n{logged}", Self::NAME);
            }
            Ok(logged.contains(Self::READY_LINE))
        });
        if ready.is_err() {
            server.kill()?;
        }
        ready.map(|()| server)
    }
}

/// A server with a directory of its own. Killed and deleted on drop.
pub struct PrivateJvm<S> {
    pub instance: S,
    process: Option<Child>,
    directory: TempDir,
}

impl<S: JavaServer> PrivateJvm<S> {
    pub fn start(create: impl FnOnce(&Path) -> Result<S>) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("broker-").tempdir_in(paths::run())?;
        let instance = create(&directory.path().join("server"))?;
        let mut server = Self { instance, process: None, directory };
        server.launch()?;
        Ok(server)
    }

    pub fn log_file(&self) -> PathBuf {
        self.directory.path().join("log")
    }

    pub fn launch(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "{} is already running", S::NAME);
        self.process = Some(self.instance.launch(&self.log_file(), |java| Ok(java.spawn()?))?);
        Ok(())
    }

    pub fn end(&mut self, signal: Signal) -> Result<()> {
        end_process(&mut self.process, signal, S::NAME)
    }
}

impl<S> Drop for PrivateJvm<S> {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
