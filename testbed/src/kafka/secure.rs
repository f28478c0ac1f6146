//! The broker's SASL_SSL listener.

use std::path::PathBuf;

use super::java_client::Request;
use super::kafka_brokers;
use crate::host::env_file;
use crate::or_panic;

/// How to reach a broker over TLS, logging in with `SCRAM-SHA-256` or `PLAIN`.
#[derive(Clone, Debug)]
pub struct SecureKafka {
    /// `localhost:PORT`. The certificate does not name the IP address.
    pub brokers: String,
    pub user: String,
    pub password: String,
    /// The PEM certificate of the authority that signed the broker's.
    pub ca_file: PathBuf,
}

impl SecureKafka {
    #[track_caller]
    pub fn shared() -> Self {
        // Fails early, with the remedy, if the broker is down.
        kafka_brokers();
        Self {
            brokers: or_panic(env_file::get("KAFKA_SASL_SSL_BROKERS")),
            user: or_panic(env_file::get("KAFKA_USER")),
            password: or_panic(env_file::get("KAFKA_PASSWORD")),
            ca_file: or_panic(env_file::get("CA_FILE")).into(),
        }
    }

    /// Whether the broker accepts this user and password from Kafka's own client.
    #[track_caller]
    pub fn can_log_in(&self, mechanism: &str) -> bool {
        let Self { brokers, user, password, ca_file } = self;
        let module =
            if mechanism == "PLAIN" { "plain.PlainLoginModule" } else { "scram.ScramLoginModule" };
        let login = format!(
            "org.apache.kafka.common.security.{module} required \
             username=\"{user}\" password=\"{password}\";"
        );
        Request::new("log-in")
            .pairs(&[
                ("bootstrap.servers", brokers),
                ("security.protocol", "SASL_SSL"),
                ("sasl.mechanism", mechanism),
                ("sasl.jaas.config", &login),
                ("ssl.truststore.type", "PEM"),
                ("ssl.truststore.location", &ca_file.to_string_lossy()),
            ])
            .ask()
    }
}
