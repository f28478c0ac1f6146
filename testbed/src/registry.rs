//! Apicurio Registry, which serves Confluent's API. Maven builds it on first use.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::host::{JavaServer, PrivateJvm, QUICK_JVM, command, output_of, paths};
use crate::{free_port, or_panic};

const CONFLUENT_API: &str = "/apis/ccompat/v6";

/// An empty registry of the test's own. It is killed on drop.
pub struct Registry(PrivateJvm<Apicurio>);

struct Apicurio {
    jar: PathBuf,
    port: u16,
}

impl Registry {
    /// It requires BACKWARD compatibility, as Confluent's does by default.
    #[track_caller]
    pub fn start() -> Self {
        let create = |_: &_| Ok(Apicurio { jar: built()?, port: free_port() });
        let registry = Self(or_panic(PrivateJvm::start(create)));
        registry.set_compatibility("BACKWARD");
        registry
    }

    pub fn port(&self) -> u16 {
        self.0.instance.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{CONFLUENT_API}", self.port())
    }

    #[track_caller]
    pub fn set_compatibility(&self, level: &str) {
        let request = client().put(self.url() + "/config").content_type("application/json");
        or_panic(request.send(json!({ "compatibility": level }).to_string()).context("no level"));
    }

    /// The answer to a request, such as `subjects`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let get = || {
            let mut response = client().get(format!("{}/{path}", self.url())).call()?;
            Ok(response.body_mut().read_to_string()?.parse()?)
        };
        or_panic(get())
    }
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}

impl JavaServer for Apicurio {
    const NAME: &str = "Apicurio Registry";
    const READY_LINE: &str = "Listening on";

    fn java(&self) -> Result<Command> {
        let mut java = command("java");
        java.args(QUICK_JVM).args(["-Xmx256m", "-Dregistry.tenant.manager.auth.enabled=false"]);
        java.arg("-Dquarkus.http.host=127.0.0.1").arg(format!("-Dquarkus.http.port={}", self.port));
        java.arg("-jar").arg(&self.jar);
        Ok(java)
    }
}

fn built() -> Result<PathBuf> {
    let pom = fs::read(paths::workspace().join("testbed/registry/pom.xml"))?;
    let folder = paths::state().join("apicurio");
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let (stamp, output) = (folder.join("built-from"), folder.join("target"));
    if !fs::read(&stamp).is_ok_and(|built_from| built_from == pom) {
        if output.exists() {
            fs::remove_dir_all(&output)?;
        }
        fs::write(folder.join("pom.xml"), &pom)?;
        let mut maven = command("mvn");
        maven.current_dir(&folder).args(["--batch-mode", "--quiet", "package"]);
        output_of(&mut maven).context("cannot build Apicurio Registry")?;
        fs::write(stamp, pom)?;
    }
    Ok(output.join("testbed-registry-0-runner.jar"))
}
