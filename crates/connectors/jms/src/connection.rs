//! A blocking connection with one session.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};
use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::{Session, SessionHandle};
use native_tls::{Certificate, TlsConnector};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use uuid::Uuid;

use crate::address::Address;
use crate::failure::{classify, is_client_id_taken};

const GLANCE: Duration = Duration::from_millis(250);
const PATIENCE_TO_CLOSE: Duration = Duration::from_secs(2);

/// It must be dropped before its links: dropping a live link deletes its durable subscription.
pub(crate) struct Connection {
    pub waiter: Waiter,
    pub session: SessionHandle<()>,
}

/// Waits for the library's futures. Its thread keeps heartbeats going between calls.
pub(crate) struct Waiter {
    runtime: Runtime,
    place: String,
    patience: Duration,
    /// Once the connection is open.
    handle: Option<ConnectionHandle<()>>,
}

impl Waiter {
    pub fn wait<T, E: Debug>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T> {
        let (mut work, start) = (pin!(work), Instant::now());
        while start.elapsed() < self.patience {
            // The library leaves some futures pending for ever when the connection breaks.
            let was_lost = self.handle.as_ref().is_some_and(ConnectionHandle::is_closed);
            match self.wait_for(GLANCE, &mut work)? {
                Some(outcome) => return Ok(outcome),
                None if was_lost => return Err(classify(&"the connection is lost").at(&self.place)),
                None => {}
            }
        }
        Err(Error::transient(format!(
            "{}: the broker did not answer in {:?}",
            self.place, self.patience
        ))
        .fix("see whether it is out of memory or disk"))
    }

    /// `None` if the time ran out.
    pub fn wait_for<T, E: Debug>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<Option<T>> {
        let outcome = self.runtime.block_on(async { timeout(patience, work).await });
        outcome.ok().transpose().map_err(|failure| classify(&failure).at(&self.place))
    }
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self> {
        Self::open_as(address, &format!("afterimage.{}", Uuid::new_v4()))
    }

    /// A broker admits one connection for each client id, which makes the id a lease. `None` if
    /// another has it.
    pub fn open_alone(address: &Address, client_id: &str) -> Result<Option<Self>> {
        match Self::open_as(address, client_id) {
            Err(error) if is_client_id_taken(&error) => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn open_as(address: &Address, client_id: &str) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Error::new(format!("no thread for JMS: {error}")))?;
        let waiter = Waiter {
            runtime,
            place: address.to_string(),
            patience: address.patience,
            handle: None,
        };
        let mut handle = handshake(&waiter, address, client_id)?;
        match waiter.wait(Session::begin(&mut handle)) {
            Ok(session) => Ok(Self { waiter: Waiter { handle: Some(handle), ..waiter }, session }),
            // A broker refuses a connection by opening it, then closing it with the reason.
            Err(error) => Err(waiter.wait(handle.on_close()).err().unwrap_or(error)),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Failing that, the socket closes, and the broker rolls back all the same.
        if let Some(mut handle) = self.waiter.handle.take() {
            let _ = self.waiter.wait_for(PATIENCE_TO_CLOSE, handle.close());
        }
    }
}

fn handshake(waiter: &Waiter, address: &Address, client_id: &str) -> Result<ConnectionHandle<()>> {
    let host = address.host.trim_matches(['[', ']']);
    let socket = waiter.wait(async {
        let socket = TcpStream::connect((host, address.port)).await;
        Ok::<_, ()>(socket.and_then(|socket| socket.set_nodelay(true).map(|()| socket)))
    })?;
    let socket = socket.map_err(|error| {
        Error::transient(format!("cannot reach {address}: {error}"))
            .fix("check the host and port, and that the broker is running")
    })?;
    let login = match address.login.clone() {
        Some((username, password)) => SaslProfile::Plain { username, password },
        None => SaslProfile::Anonymous,
    };
    let builder = fe2o3_amqp::Connection::builder()
        .container_id(client_id)
        .hostname(host)
        .idle_time_out(address.patience.as_millis() as u32)
        .add_desired_capabilities("sole-connection-for-container")
        .sasl_profile(login);
    if !address.uses_tls {
        return waiter.wait(builder.open_with_stream(socket));
    }
    let tls = tokio_native_tls::TlsConnector::from(tls_connector(address)?);
    let stream = waiter.wait(async { Ok::<_, ()>(tls.connect(host, socket).await) })?;
    let stream = stream.map_err(|error| {
        Error::transient(format!("{address}: TLS failed: {error}"))
            .fix("use the host name in the broker's certificate, and set jms.ca_file")
    })?;
    waiter.wait(builder.open_with_stream(stream))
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
