//! Fetches Kafka's jars and compiles the tests' client, each only when its source has changed.

use std::fs;
use std::path::Path;

use afterimage_testbed::host::{QUICK_JVM, command, output_of, paths};
use anyhow::{Context, Result};

pub fn fetch_kafka() -> Result<()> {
    build_once("pom.xml", "jars", |pom, jars| {
        eprintln!("Fetching Kafka with Maven");
        let mut maven = command("mvn");
        maven.args(["--batch-mode", "--quiet", "--file"]).arg(pom);
        // Given only the plugin's prefix, Maven hides why a download failed.
        maven.arg("org.apache.maven.plugins:maven-dependency-plugin:copy-dependencies");
        output_of(maven.arg(format!("-DoutputDirectory={}", jars.display())))
            .context("cannot fetch Kafka")?;
        // The client was compiled against the old jars.
        super::remove_directory(&paths::java().join("client"))
    })
}

pub fn compile_client() -> Result<()> {
    build_once("TestbedClient.java", "client", |source, classes| {
        let mut javac = command("javac");
        javac.current_dir(paths::java()).args(QUICK_JVM.map(|flag| format!("-J{flag}")));
        javac.args(["--release", "17", "-proc:none", "-cp", "jars/*", "-d"]);
        output_of(javac.arg(classes).arg(source)).map(drop)
    })
}

/// Runs `build` unless the directory `output` was completed from `source` as it now stands.
fn build_once(source: &str, output: &str, build: fn(&Path, &Path) -> Result<()>) -> Result<()> {
    let source = paths::workspace().join("testbed/kafka").join(source);
    let output = paths::java().join(output);
    let stamp = output.join("built-from");
    let contents = fs::read(&source)?;
    if fs::read(&stamp).is_ok_and(|built_from| built_from == contents) {
        return Ok(());
    }
    super::remove_directory(&output)?;
    fs::create_dir_all(&output)?;
    build(&source, &output)?;
    Ok(fs::write(stamp, contents)?)
}
