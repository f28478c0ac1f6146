//! A blocking connection with one session.

use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::{Session, SessionHandle};
use native_tls::{Certificate, TlsConnector};
use tokio::net::TcpStream;
use uuid::Uuid;

use crate::address::{Address, Server};
use crate::error::{amqp_error, broker_failed, is_client_id_taken, is_socket_closed, no_answer};
use crate::greeting::Greeting;
use crate::runtime::SerialRuntime;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_RETRIES: u32 = 5;

/// It must be dropped before its links: dropping a live link deletes its durable subscription.
pub(crate) struct Connection {
    pub executor: Executor,
    pub session: SessionHandle<()>,
    pub broker: Server,
    pub client_id: String,
    /// Whether the broker is ActiveMQ Classic.
    pub is_classic: bool,
    address: Address,
}

/// Waits for the library's futures.
pub(crate) struct Executor {
    runtime: SerialRuntime,
    address: String,
    timeout: Duration,
    /// `None` until the connection is open.
    handle: Option<ConnectionHandle<()>>,
}

impl Executor {
    pub fn wait<T, E: std::error::Error + Send + Sync + 'static>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        self.wait_unless(|| self.handle.as_ref().is_some_and(ConnectionHandle::is_closed), work)
    }

    /// The library leaves some futures pending for ever when the connection ends, so this asks
    /// `is_lost` as it waits.
    fn wait_unless<T, E: std::error::Error + Send + Sync + 'static>(
        &self,
        is_lost: impl Fn() -> bool,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let (mut work, start) = (pin!(work), Instant::now());
        while start.elapsed() < self.timeout {
            let was_lost = is_lost();
            match self.wait_for(POLL_INTERVAL, &mut work)? {
                Some(outcome) => return Ok(outcome),
                None if was_lost => {
                    return Err(broker_failed("the connection is lost").at(&self.address));
                }
                None => {}
            }
        }
        Err(no_answer(self.timeout).at(&self.address))
    }

    /// `None` if the time ran out.
    pub fn wait_for<T, E: std::error::Error + Send + Sync + 'static>(
        &self,
        timeout: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<Option<T>> {
        let outcome = self.runtime.block_on(async { tokio::time::timeout(timeout, work).await });
        outcome.ok().transpose().map_err(|error| amqp_error(error).at(&self.address))
    }
}

impl Connection {
    pub fn open(address: &Address, broker: &Server) -> Result<Self> {
        Self::open_as(&address.on(broker), broker, &format!("afterimage.{}", Uuid::new_v4()))
    }

    /// Another connection to the same broker.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(&self.address, &self.broker)
    }

    /// A broker admits one connection for each client id, which makes the id a lease. `None` if
    /// another has it.
    pub fn reopen_exclusively(&self, client_id: &str) -> Result<Option<Self>> {
        let mut retries = 0;
        loop {
            match Self::open_as(&self.address, &self.broker, client_id) {
                Err(error) if is_client_id_taken(&error) => return Ok(None),
                // Now and then ActiveMQ Classic closes the socket before its refusal is read.
                Err(error) if is_socket_closed(&error) && retries < MOST_RETRIES => retries += 1,
                opened => return opened.map(Some),
            }
        }
    }

    fn open_as(address: &Address, broker: &Server, client_id: &str) -> Result<Self> {
        let runtime = SerialRuntime::start();
        let runtime = runtime.map_err(|error| Error::new(format!("no thread for JMS: {error}")))?;
        let executor = Executor {
            runtime,
            address: address.to_string(),
            timeout: address.timeout,
            handle: None,
        };
        let greeting = Greeting::default();
        let mut handle = handshake(&executor, address, broker, client_id, &greeting)?;
        // `Session::begin` borrows the handle, so the end of the connection shows only as the end of
        // its task, which is the runtime's one task until the session has begun.
        let is_lost = || !executor.runtime.has_tasks();
        match executor.wait_unless(is_lost, Session::begin(&mut handle)) {
            Ok(session) => Ok(Self {
                executor: Executor { handle: Some(handle), ..executor },
                session,
                broker: broker.clone(),
                client_id: client_id.to_owned(),
                is_classic: greeting.is_classic(),
                address: address.clone(),
            }),
            // A broker refuses a connection by opening it, then closing it with the reason.
            Err(error) => Err(executor.wait(handle.on_close()).err().unwrap_or(error)),
        }
    }

    /// The broker rolls back what is not committed.
    pub fn close(&mut self) {
        // If this fails, the socket closes, and the broker rolls back all the same.
        if let Some(mut handle) = self.executor.handle.take() {
            let _ = self.executor.wait_for(CLOSE_TIMEOUT, handle.close());
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

fn handshake(
    executor: &Executor,
    address: &Address,
    broker: &Server,
    client_id: &str,
    greeting: &Greeting,
) -> Result<ConnectionHandle<()>> {
    let host = broker.host.trim_matches(['[', ']']);
    let socket = executor.wait(async {
        let socket = TcpStream::connect((host, broker.port)).await;
        Ok::<_, Infallible>(socket.and_then(|socket| socket.set_nodelay(true).map(|()| socket)))
    })?;
    let socket = socket.map_err(|error| {
        Error::transient(format!("cannot reach {address}: {error}"))
            .with_cause(error)
            .fix("check the host and port, and that the broker is running")
    })?;
    let login = match address.login.clone() {
        Some((username, password)) => SaslProfile::Plain { username, password },
        None => SaslProfile::Anonymous,
    };
    let builder = fe2o3_amqp::Connection::builder()
        .container_id(client_id)
        .hostname(host)
        .idle_time_out(address.timeout.as_millis() as u32)
        .add_desired_capabilities("sole-connection-for-container")
        .sasl_profile(login);
    if !address.uses_tls {
        return executor.wait(builder.open_with_stream(greeting.record(socket)));
    }
    let tls = tokio_native_tls::TlsConnector::from(tls_connector(address)?);
    let stream = executor.wait(async { Ok::<_, Infallible>(tls.connect(host, socket).await) })?;
    let stream = stream.map_err(|error| {
        Error::transient(format!("{address}: TLS failed: {error}"))
            .with_cause(error)
            .fix("use the host name in the broker's certificate, and set jms.ca_file")
    })?;
    executor.wait(builder.open_with_stream(greeting.record(stream)))
}

fn tls_connector(address: &Address) -> Result<TlsConnector> {
    let mut builder = TlsConnector::builder();
    if let Some(path) = &address.ca_file {
        let unreadable =
            |why: String| Error::usage(format!("cannot read jms.ca_file {path}: {why}"));
        let pem = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        builder.disable_built_in_roots(true);
        for root in
            Certificate::stack_from_pem(&pem).map_err(|error| unreadable(error.to_string()))?
        {
            builder.add_root_certificate(root);
        }
    }
    builder.build().map_err(|error| Error::new(format!("cannot set up TLS: {error}")))
}

#[cfg(test)]
mod tests {
    use afterimage_settings::Settings;
    use afterimage_testbed::jms::Broker;
    use afterimage_testbed::unique;

    use super::*;
    use crate::address::SETTINGS;

    /// A refusal races with the start of the session, and only many tries meet each order.
    #[test]
    fn a_taken_client_id_is_always_reported_as_taken() {
        let settings = Settings::new(&[SETTINGS, afterimage_engine::SETTINGS].concat());
        for broker in [Broker::Classic, Broker::Artemis] {
            let address = Address::new(&broker.unique_queue().url(), &settings).unwrap();
            let client_id = unique("holder");
            let first = Connection::open(&address, &address.brokers[0]).unwrap();
            let _holder = first.reopen_exclusively(&client_id).unwrap().unwrap();
            let rival = || {
                for _ in 0..100 {
                    let start = Instant::now();
                    assert!(first.reopen_exclusively(&client_id).unwrap().is_none());
                    assert!(start.elapsed() < address.timeout, "it waited out the timeout");
                }
            };
            std::thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(rival)));
        }
    }
}
