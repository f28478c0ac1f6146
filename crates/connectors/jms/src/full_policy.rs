//! Asks Artemis whether it drops messages when an address is full.
//!
//! With `address-full-policy` or `page-full-policy` `DROP`, it confirms a message and commits the
//! transaction, with the checkpoint, and only its own log says that the message is gone. Nothing in
//! AMQP shows that, so this uses the broker's management address, if the user has the right to.

use std::time::Duration;

use afterimage_model::{Error, Result};
use serde_json::{Value, json};

use crate::address::Destination;
use crate::connection::Connection;
use crate::error::is_refusal;
use crate::message::{self, Content};

const MANAGEMENT: &str = "activemq.management";
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum FullPolicy {
    KeepsMessages,
    /// With the broker's setting that says so.
    DropsMessages(&'static str),
    Unknown,
}

impl FullPolicy {
    /// It asks on a connection of its own, which a refusal may end.
    pub fn of(destination: &Destination, beside: &Connection) -> Result<Self> {
        if beside.is_classic {
            return Ok(Self::KeepsMessages);
        }
        match ask(&mut beside.reopen()?, destination) {
            Err(error) if is_refusal(&error) => Ok(Self::Unknown),
            answer => answer,
        }
    }
}

fn ask(connection: &mut Connection, destination: &Destination) -> Result<FullPolicy> {
    let (mut replies, reply_to) = connection.temporary_queue()?;
    // Artemis names a temporary queue with a bare UUID. Other brokers have no such policy.
    if uuid::Uuid::try_parse(&reply_to).is_err() {
        return Ok(FullPolicy::KeepsMessages);
    }
    let operation =
        [("_AMQ_ResourceName", "broker"), ("_AMQ_OperationName", "getAddressSettingsAsJSON")];
    let mut request = message::text(
        json!([destination.name]).to_string(),
        operation.map(|(name, value)| (name, value.to_owned())),
    );
    request.properties.get_or_insert_default().reply_to = Some(reply_to);
    let mut requests = connection.producer(&Destination::queue(MANAGEMENT.to_owned()))?;
    let executor = &connection.executor;
    if !executor.wait(requests.send(request))?.is_accepted() {
        return Ok(FullPolicy::Unknown);
    }
    executor.wait(replies.set_credit(1))?;
    let Some(reply) = executor.wait_for(REPLY_TIMEOUT, replies.recv::<Content>())? else {
        return Ok(FullPolicy::Unknown);
    };
    // The body is a JSON array, whose one element is the settings as JSON text.
    let (body, _) = message::body_of(reply.into_parts().1)?;
    let [settings]: [String; 1] = serde_json::from_slice(&body).unwrap_or_default();
    let settings: Value = serde_json::from_str(&settings).unwrap_or_default();
    if !settings.is_object() {
        return Ok(FullPolicy::Unknown);
    }
    let policy = |name: &str| settings[name].as_str();
    // Leaving out the first means the default, which is to page to disk.
    Ok(match (policy("addressFullMessagePolicy"), policy("pageFullMessagePolicy")) {
        (Some("DROP"), _) => FullPolicy::DropsMessages("address-full-policy"),
        (Some("PAGE") | None, Some("DROP")) => FullPolicy::DropsMessages("page-full-policy"),
        _ => FullPolicy::KeepsMessages,
    })
}

pub(crate) fn drops_messages(destination: &Destination, setting: &str) -> Error {
    Error::new(format!(
        "the broker's {setting} for {destination} is DROP, so it would discard committed \
         messages without telling"
    ))
    .fix(format!("give {} another policy, such as FAIL", destination.name))
}
