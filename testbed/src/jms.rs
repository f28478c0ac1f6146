//! The two JMS brokers, through `JmsClient.java`.

use crate::host::{QUICK_JVM, command, env_file, output_of, paths};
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
}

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
        Destination { broker: self, path: format!("queue/{name}") }
    }

    pub fn unique_queue(self) -> Destination {
        self.queue(&unique("queue"))
    }

    pub fn unique_topic(self) -> Destination {
        Destination { broker: self, path: format!("topic/{}", unique("topic")) }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Artemis => "artemis",
            Self::Classic => "activemq",
        }
    }

    fn variable(self, suffix: &str) -> String {
        or_panic(env_file::get(&format!("{}_{suffix}", self.name().to_uppercase())))
    }
}

impl Destination {
    pub fn url(&self) -> String {
        format!("{}/{}", self.broker.variable("URL"), self.path)
    }

    /// On the TLS listener, with no login.
    pub fn tls_url(&self) -> String {
        format!("{}/{}", self.broker.variable("TLS_URL"), self.path)
    }

    #[track_caller]
    pub fn send_text(&self, lines: &[String]) {
        self.ask("text", lines);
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

    #[track_caller]
    fn ask(&self, request: &str, lines: &[String]) -> String {
        let url = match self.broker {
            Broker::Artemis => self.broker.variable("URL").replace("jms:", "tcp:"),
            Broker::Classic => self.broker.variable("OPENWIRE_URL"),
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
