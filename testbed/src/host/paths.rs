//! The layout of `.testbed/`.

use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the testbed is inside the workspace")
}

pub fn state() -> PathBuf {
    workspace().join(".testbed")
}

/// Everything that lasts only from `up` to `down`.
pub fn run() -> PathBuf {
    state().join("run")
}

/// Holds `ca.crt`, `server.crt` and `server.key`.
pub fn certificates() -> PathBuf {
    run().join("certificates")
}

/// Outlives `down`, so that a failed run can be examined.
pub fn logs() -> PathBuf {
    state().join("logs")
}

/// Holds Kafka's `jars` and the compiled `client`.
pub fn java() -> PathBuf {
    state().join("java")
}

/// The conda prefix for servers and test programs that the system lacks.
pub fn tools() -> PathBuf {
    state().join("tools")
}

/// The conda prefix for one version of a server.
pub fn fetched(package: &str, version: &str) -> PathBuf {
    state().join("servers").join(format!("{package}-{version}"))
}

/// The MySQL that some tests start for themselves where the shared server is MariaDB.
pub fn real_mysql() -> PathBuf {
    fetched("mysql-server", "8.4")
}

/// The PostgreSQL that some tests start for themselves, for what only its version can do.
pub fn newest_postgres() -> PathBuf {
    fetched("postgresql", "18")
}

/// The version before that, for the tests of `pg_upgrade`.
pub fn upgradable_postgres() -> PathBuf {
    fetched("postgresql", "17")
}

/// The conda prefix for compilers and C libraries that the system lacks.
pub fn build_tools() -> PathBuf {
    state().join("build-tools")
}
