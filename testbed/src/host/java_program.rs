//! Java programs that only some suites need, fetched and compiled on first use.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{QUICK_JVM, command, output_of, paths};

/// Builds `program` of the folder `sources` in `testbed/`, with the jars that its `pom.xml` names.
/// Returns the folder `output` of the testbed's state, which holds the classes and `jars`.
pub fn java_program(sources: &str, program: &str, output: &str) -> Result<PathBuf> {
    let sources = paths::workspace().join("testbed").join(sources);
    let [pom, program] = ["pom.xml", program].map(|name| sources.join(name));
    let folder = paths::state().join(output);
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
        .with_context(|| format!("cannot fetch the jars for {}", program.display()))?;
    let mut javac = command("javac");
    javac.current_dir(&folder).args(QUICK_JVM.map(|flag| format!("-J{flag}")));
    javac.args(["--release", "17", "-proc:none", "-cp", "jars/*", "-d", "."]);
    output_of(javac.arg(&program))?;
    fs::write(stamp, contents)?;
    Ok(folder)
}
