//! Fetches jars and compiles the tests' Java, each only when its source has changed.

use std::fs;
use std::path::{Path, PathBuf};

use afterimage_testbed::host::{QUICK_JVM, command, output_of, paths};
use anyhow::{Context, Result};

/// A folder of `testbed/` that holds a `pom.xml` and Java sources.
struct Project {
    name: &'static str,
    sources: &'static [&'static str],
    /// The folder that receives `jars` and the compiled `client`.
    output: PathBuf,
}

pub fn build() -> Result<()> {
    let sources = &["SecuredBroker.java", "TestbedClient.java"];
    Project { name: "kafka", sources, output: paths::java() }.build()?;
    let sources = &["Brokers.java", "JmsClient.java"];
    Project { name: "jms", sources, output: paths::java().join("jms") }.build()
}

/// The folder from which to run Debezium's engine. Only benchmarks need it.
pub fn debezium_peer() -> Result<PathBuf> {
    let output = paths::state().join("debezium-peer");
    Project { name: "peers", sources: &["DebeziumPeer.java"], output: output.clone() }.build()?;
    Ok(output)
}

impl Project {
    fn build(&self) -> Result<()> {
        self.build_once(&["pom.xml"], "jars", |pom, jars| {
            eprintln!("Fetching the {} jars with Maven", self.name);
            let mut maven = command("mvn");
            maven.args(["--batch-mode", "--quiet", "--file"]).args(pom);
            // Given only the plugin's prefix, Maven hides why a download failed.
            maven.arg("org.apache.maven.plugins:maven-dependency-plugin:copy-dependencies");
            output_of(maven.arg(format!("-DoutputDirectory={}", jars.display())))
                .with_context(|| format!("cannot fetch the {} jars", self.name))?;
            // The client was compiled against the old jars.
            super::remove_directory(&self.output.join("client"))
        })?;
        self.build_once(self.sources, "client", |sources, classes| {
            let mut javac = command("javac");
            javac.current_dir(&self.output).args(QUICK_JVM.map(|flag| format!("-J{flag}")));
            javac.args(["--release", "17", "-proc:none", "-cp", "jars/*", "-d"]);
            output_of(javac.arg(classes).args(sources)).map(drop)
        })
    }

    /// Runs `build` unless the directory `output` was completed from `sources` as they now stand.
    fn build_once(
        &self,
        sources: &[&str],
        output: &str,
        build: impl Fn(&[PathBuf], &Path) -> Result<()>,
    ) -> Result<()> {
        let folder = paths::workspace().join("testbed").join(self.name);
        let sources: Vec<_> = sources.iter().map(|source| folder.join(source)).collect();
        let output = self.output.join(output);
        let stamp = output.join("built-from");
        let contents = sources.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?.concat();
        if fs::read(&stamp).is_ok_and(|built_from| built_from == contents) {
            return Ok(());
        }
        super::remove_directory(&output)?;
        fs::create_dir_all(&output)?;
        build(&sources, &output)?;
        Ok(fs::write(stamp, contents)?)
    }
}
