//! The system account that runs PostgreSQL, which refuses to run as root.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{command, output_of};

#[derive(Clone, Copy)]
pub enum Account {
    Current,
    Other { uid: u32, gid: u32 },
}

impl Account {
    pub fn unprivileged() -> Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::Current);
        }
        Self::named("postgres")
            .or_else(|_| Self::named("nobody"))
            .context("PostgreSQL cannot run as root, and there is no postgres or nobody user")
    }

    fn named(user: &str) -> Result<Self> {
        let id = |flag| anyhow::Ok(output_of(command("id").args([flag, user]))?.parse()?);
        Ok(Self::Other { uid: id("-u")?, gid: id("-g")? })
    }

    pub fn command(self, program: impl AsRef<Path>) -> Command {
        let mut command = command(program);
        // The account may be unable to enter the current directory.
        command.current_dir("/");
        if let Self::Other { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }

    pub fn can_enter(self, directory: &Path) -> bool {
        output_of(self.command("test").arg("-x").arg(directory)).is_ok()
    }

    pub fn take_ownership(self, path: &Path) -> Result<()> {
        if let Self::Other { uid, gid } = self {
            chown(path, Some(uid), Some(gid))
                .with_context(|| format!("cannot give {} to user {uid}", path.display()))?;
        }
        Ok(())
    }
}
