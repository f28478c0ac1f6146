//! Flink's and Kafka Connect's readers of Debezium JSON, fetched and compiled on first use.
//!
//! Each takes messages, one a line, and panics if it cannot read one. Values are joined by `|`.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::host::{QUICK_JVM, command, output_of, paths};
use crate::or_panic;

/// The changelog of Flink's `debezium-json` format, such as `+I 1|bolt`. `row_type` is in
/// Flink's SQL: `ROW<id INT, name STRING>`.
#[track_caller]
pub fn flink(messages: &str, row_type: &str, has_schemas: bool) -> Vec<String> {
    or_panic(run(messages, &["flink", row_type, &has_schemas.to_string()]))
}

/// What Kafka Connect's `JsonConverter` finds, such as `u 1|NULL > 1|nut` or `END 2`.
#[track_caller]
pub fn connect(messages: &str) -> Vec<String> {
    or_panic(run(messages, &["connect"]))
}

fn run(messages: &str, arguments: &[&str]) -> Result<Vec<String>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, messages)?;
    let mut java = command("java");
    // The JVM's own warnings go to standard output unless redirected.
    java.current_dir(built()?).args(QUICK_JVM).args(["-Xlog:disable", "-Xlog:all=warning:stderr"]);
    java.args(["-cp", ".:jars/*", "Readers"]).arg(file.path()).args(arguments);
    Ok(output_of(&mut java)?.split_terminator('\0').map(String::from).collect())
}

fn built() -> Result<PathBuf> {
    let sources = paths::workspace().join("testbed/debezium");
    let [pom, program] = ["pom.xml", "Readers.java"].map(|name| sources.join(name));
    let folder = paths::state().join("debezium-readers");
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let (stamp, jars) = (folder.join("built-from"), folder.join("jars"));
    let contents = [fs::read(&pom)?, fs::read(&program)?].concat();
    if fs::read(&stamp).is_ok_and(|built_from| built_from == contents) {
        return Ok(folder);
    }
    if jars.exists() {
        fs::remove_dir_all(&jars)?;
    }
    let mut maven = command("mvn");
    maven.args(["--batch-mode", "--quiet", "--file"]).arg(pom);
    maven.arg("org.apache.maven.plugins:maven-dependency-plugin:copy-dependencies");
    output_of(maven.arg(format!("-DoutputDirectory={}", jars.display())))
        .context("cannot fetch Flink and Kafka Connect")?;
    let mut javac = command("javac");
    javac.current_dir(&folder).args(QUICK_JVM.map(|flag| format!("-J{flag}")));
    javac.args(["--release", "17", "-proc:none", "-cp", "jars/*", "-d", "."]);
    output_of(javac.arg(program))?;
    fs::write(stamp, contents)?;
    Ok(folder)
}
