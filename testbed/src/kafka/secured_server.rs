//! A broker with an authorizer, a policy for new topics, and every kind of login.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;

use super::java_client::Request;
use super::{SecureKafka, Topic};
use crate::host::{JavaServer, KafkaInstance, PrivateJvm};
use crate::{free_port, or_panic};

const PROPERTIES: &str = include_str!("../../kafka/secured.properties");

/// `SecuredBroker.java` runs it, with a Kerberos KDC and an OAuth token endpoint. Every login is the
/// same user's, who has no right until it is granted. The policy refuses `segment.bytes` under
/// 50 MiB, and any topic with `forbidden` in its name.
pub struct SecuredKafkaServer(PrivateJvm<Secured>);

struct Secured {
    broker: KafkaInstance,
    directory: PathBuf,
    kdc_port: u16,
    token_port: u16,
}

impl SecuredKafkaServer {
    /// The test process's own, which starts on first use and ends with the process.
    #[track_caller]
    pub fn shared() -> &'static Self {
        static SERVER: OnceLock<SecuredKafkaServer> = OnceLock::new();
        SERVER.get_or_init(|| {
            Self(or_panic(PrivateJvm::start(|directory| {
                let overrides = PROPERTIES.replace("{directory}", &directory.to_string_lossy());
                let broker = KafkaInstance::create(directory, &overrides)?;
                let (kdc_port, token_port) = (free_port(), free_port());
                Ok(Secured { broker, directory: directory.to_owned(), kdc_port, token_port })
            })))
        })
    }

    /// The password is also the OAuth client's secret.
    pub fn login(&self) -> SecureKafka {
        self.0.instance.broker.secure_login()
    }

    /// Like [`Topic::named`], through a listener that may do anything.
    pub fn topic(&self, name: &str) -> Topic {
        Topic::on(self.0.instance.broker.brokers(), name)
    }

    /// Allows the user an operation, with the names that `kafka-acls.sh` prints, such as
    /// `TRANSACTIONAL_ID` and `DESCRIBE_CONFIGS`. A `name` that ends in `*` is a prefix.
    #[track_caller]
    pub fn grant(&self, resource_type: &str, name: &str, operation: &str) {
        let request = Request::new("grant").to(Some(self.0.instance.broker.brokers()));
        request.text(self.login().user).text(resource_type).text(name).text(operation).send();
    }

    /// Where tokens that last so long are issued. The broker accepts those of the client `kafka`.
    pub fn token_endpoint(&self, seconds: u32) -> String {
        format!("http://127.0.0.1:{}/token/{seconds}", self.0.instance.token_port)
    }

    /// For `KRB5_CONFIG`.
    pub fn kerberos_config(&self) -> PathBuf {
        self.0.instance.directory.join("krb5.conf")
    }

    /// The user's keytab.
    pub fn keytab(&self) -> PathBuf {
        self.0.instance.directory.join("client.keytab")
    }
}

impl JavaServer for Secured {
    const NAME: &str = KafkaInstance::NAME;
    const READY_LINE: &str = KafkaInstance::READY_LINE;

    fn java(&self) -> Result<Command> {
        let keys = self.directory.join("jwks.json");
        let allowed =
            format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=file:{}", keys.display());
        let SecureKafka { user, password, .. } = self.broker.secure_login();
        let mut java = self.broker.jvm();
        java.args([&allowed, "SecuredBroker", "server.properties"]);
        java.args([self.kdc_port.to_string(), self.token_port.to_string(), user, password]);
        Ok(java)
    }
}
