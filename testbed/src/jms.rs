//! The two JMS brokers, through `JmsClient.java`.

use std::path::PathBuf;
use std::time::Duration;

use rustix::process::Signal;

use crate::host::{JmsInstance, PrivateJvm, QUICK_JVM, command, env_file, output_of, paths};
use crate::{or_panic, unique};

#[derive(Clone, Copy, Debug)]
pub enum Broker {
    Artemis,
    Classic,
}

/// A queue or a topic. The broker makes it on first use.
pub struct Destination {
    broker: Broker,
    path: String,
    /// What stands for `.testbed/env` on a private server.
    private_entries: Option<Vec<(&'static str, String)>>,
}

/// Both brokers in a throwaway JVM, to stop or crash. Killed and deleted on drop.
pub struct JmsServer(PrivateJvm<JmsInstance>);

/// A persistent `TextMessage`, as Java saw it. A missing property reads `null`.
#[derive(Debug, PartialEq, Eq)]
pub struct TextMessage {
    pub table: String,
    pub operation: String,
    pub transaction_id: String,
    /// The root element that the JDK's parser found, if the text is XML.
    pub root: String,
    pub text: String,
}

impl Broker {
    pub fn queue(self, name: &str) -> Destination {
        Destination { broker: self, path: format!("queue/{name}"), private_entries: None }
    }

    pub fn unique_queue(self) -> Destination {
        self.queue(&unique("queue"))
    }

    pub fn unique_topic(self) -> Destination {
        let path = format!("topic/{}", unique("topic"));
        Destination { broker: self, path, private_entries: None }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Artemis => "artemis",
            Self::Classic => "activemq",
        }
    }
}

impl JmsServer {
    /// The brokers drop an AMQP client that has been silent for `idle_limit`.
    #[track_caller]
    pub fn start(idle_limit: Duration) -> Self {
        Self(or_panic(PrivateJvm::start(|directory| JmsInstance::create(directory, idle_limit))))
    }

    /// With system properties that `Brokers.java` describes, each as `KEY=VALUE`.
    #[track_caller]
    pub fn start_with(properties: &[&str]) -> Self {
        Self(or_panic(PrivateJvm::start(|directory| {
            let mut instance = JmsInstance::create(directory, Duration::from_secs(60))?;
            instance.properties.extend(properties.iter().map(|it| (*it).to_owned()));
            Ok(instance)
        })))
    }

    /// A primary, and a backup that shares its store and takes over when it ends.
    #[track_caller]
    pub fn start_with_backup() -> [Self; 2] {
        let primary = Self::start_with(&["ROLE=primary"]);
        let backup = Self(or_panic(PrivateJvm::start(|_| Ok(primary.0.instance.backup()))));
        [primary, backup]
    }

    pub fn topic(&self, broker: Broker, name: &str) -> Destination {
        Destination { path: format!("topic/{name}"), ..self.queue(broker, name) }
    }

    /// Artemis admits one consumer at a time to a queue whose name begins `feed.`.
    pub fn queue(&self, broker: Broker, name: &str) -> Destination {
        Destination { private_entries: Some(self.0.instance.env_entries()), ..broker.queue(name) }
    }

    pub fn log_file(&self) -> PathBuf {
        self.0.log_file()
    }

    #[track_caller]
    pub fn stop(&mut self) {
        or_panic(self.0.end(Signal::TERM));
    }

    #[track_caller]
    pub fn crash(&mut self) {
        or_panic(self.0.end(Signal::KILL));
    }

    /// Starts stopped brokers, with the same ports and data.
    #[track_caller]
    pub fn start_again(&mut self) {
        or_panic(self.0.launch());
    }
}

impl Destination {
    pub fn url(&self) -> String {
        format!("{}/{}", self.variable("URL"), self.path)
    }

    pub fn name(&self) -> &str {
        self.path.split_once('/').unwrap_or_default().1
    }

    /// Its broker's `HOST:PORT`.
    pub fn server(&self) -> String {
        self.variable("URL").replace("jms://", "")
    }

    /// On the TLS listener, with no login.
    pub fn tls_url(&self) -> String {
        format!("{}/{}", self.variable("TLS_URL"), self.path)
    }

    #[track_caller]
    pub fn send_text(&self, lines: &[String]) {
        self.send_text_for_ids(lines);
    }

    /// Like [`send_text`](Self::send_text), and returns the id of each message.
    #[track_caller]
    pub fn send_text_for_ids(&self, lines: &[String]) -> Vec<String> {
        self.ask("text", lines).lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn send_bytes(&self, lines: &[String]) {
        self.ask("bytes", lines);
    }

    /// Empties a queue. It panics at anything but a persistent `TextMessage`, and at broken XML.
    #[track_caller]
    pub fn receive_all(&self) -> Vec<TextMessage> {
        let message = |line: &str| {
            let mut fields = line.splitn(5, '\t');
            let [table, operation, transaction_id, root, text] =
                std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned());
            TextMessage { table, operation, transaction_id, root, text }
        };
        self.ask("receive", &[]).lines().map(message).collect()
    }

    /// Has one reader after another take so many messages, and go without acknowledging them.
    #[track_caller]
    pub fn take_and_give_back(&self, counts: &[usize]) {
        self.ask("take", &Vec::from_iter(counts.iter().map(usize::to_string)));
    }

    /// Deletes a queue, with its messages.
    #[track_caller]
    pub fn delete(&self) {
        self.ask("delete", &[]);
    }

    /// Removes a topic's durable subscription, as an administrator would.
    #[track_caller]
    pub fn unsubscribe(&self, client_id: &str, subscription: &str) {
        self.ask("unsubscribe", &[client_id, subscription].map(String::from));
    }

    fn variable(&self, suffix: &str) -> String {
        let key = format!("{}_{suffix}", self.broker.name().to_uppercase());
        let private = self.private_entries.iter().flatten().find(|(name, _)| *name == key);
        private.map_or_else(|| or_panic(env_file::get(&key)), |(_, value)| value.clone())
    }

    #[track_caller]
    fn ask(&self, request: &str, lines: &[String]) -> String {
        let url = match self.broker {
            Broker::Artemis => self.variable("URL").replace("jms:", "tcp:"),
            Broker::Classic => self.variable("OPENWIRE_URL"),
        };
        let input = tempfile::NamedTempFile::new().expect("a temporary file");
        std::fs::write(&input, lines.join("\n")).expect("room for a temporary file");
        let mut java = command("java");
        java.current_dir(paths::java().join("jms")).args(QUICK_JVM);
        java.args(["-Xlog:disable", "-Xmx256m", "-cp", "client:jars/*", "JmsClient"]);
        or_panic(output_of(
            java.args([self.broker.name(), &url, request, &self.path]).arg(input.path()),
        ))
    }
}
