//! Turns the AMQP library's errors into ours, each with its kind and remedy.

use std::time::Duration;

use afterimage_model::Error;

/// How a broker turns a connection away when another has its client id.
const CLIENT_ID_TAKEN: &str = "InvalidField";
const SOCKET_CLOSED: &str = "Io";
/// Artemis's own code, which may come under the condition of an internal error.
const NO_PERMISSION: &str = "AMQ229032";
const NOT_FOUND: &str = "NotFound";
const FULL: &str = "ResourceLimitExceeded";
/// The library's name for Artemis's refusal of a message in a transaction. It drops the reason.
const REFUSED_IN_TRANSACTION: &str = "IllegalDeliveryState";
/// The library's names for a link that the broker would not open, or has closed.
const LINK_REFUSALS: [&str; 3] =
    ["RemoteClosedWithError", "IncomingSourceIsNone", "IncomingTargetIsNone"];
/// Ours, for a request that timed out on a connection that seemed open.
const NO_ANSWER: &str = "NoAnswer";

/// The library has an error type for each call, and each buries AMQP's condition at a different
/// depth. All that they have in common is the condition's name in their debug text, so that name
/// becomes the error's code.
pub(crate) fn amqp_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let text = format!("{error:?}");
    let mut conditions = [
        "SaslError",
        "UnauthorizedAccess",
        NO_PERMISSION,
        "(NotFound)",
        "ProtocolHeaderMismatch",
        "MessageDecode",
        "MessageSizeExceeded",
        FULL,
        REFUSED_IN_TRANSACTION,
        "(InvalidField)",
        "Io(",
    ]
    .into_iter();
    let condition =
        conditions.find(|name| text.contains(name)).map(|it| it.trim_matches(['(', ')']));
    let condition = condition.or(LINK_REFUSALS.into_iter().find(|name| text.starts_with(name)));
    let ours = match condition {
        Some("SaslError" | "UnauthorizedAccess" | NO_PERMISSION) => Error::denied(format!(
            "the broker refused the login or the right: {text}"
        ))
        .fix("check USER:PASSWORD@ in the URL, and the rights that docs/privileges.md lists"),
        Some(NOT_FOUND) => Error::new(format!("the broker lacks a queue or topic: {text}"))
            .fix("create those that docs/jms.md lists"),
        Some("ProtocolHeaderMismatch") => Error::new("the server does not answer in AMQP 1.0")
            .fix("name the broker's AMQP port, with jmss:// if it uses TLS"),
        Some("MessageDecode" | "MessageSizeExceeded") => {
            Error::rejected(format!("a message cannot be carried: {text}"))
                .fix("see the broker's log and its limit on a message's size")
        }
        _ => broker_failed(&text),
    };
    condition.into_iter().fold(ours.with_cause(error), Error::with_code)
}

pub(crate) fn broker_failed(how: &str) -> Error {
    Error::transient(format!("the broker failed: {how}")).fix("see the broker's log")
}

pub(crate) fn no_answer(timeout: Duration) -> Error {
    Error::transient(format!("the broker did not answer in {timeout:?}"))
        .with_code(NO_ANSWER)
        .fix("see whether it is out of memory or disk")
}

pub(crate) fn broker_is_full(how: &str) -> Error {
    Error::transient(format!("the broker is full: {how}"))
        .with_code(FULL)
        .fix("start the consumers, or raise the broker's limit")
}

pub(crate) fn is_full(error: &Error) -> bool {
    error.code() == Some(FULL)
}

/// For a full broker's silence, which proves nothing: it may have no memory to load a message into.
pub(crate) fn too_full_to_tell(question: &str) -> Error {
    Error::transient(format!("the broker is too full to show {question}"))
        .fix("see the broker's log; start its other consumers, or give it more memory")
}

/// Whether a send failed as it does when the broker has no room.
pub(crate) fn may_be_full(error: &Error) -> bool {
    is_full(error) || matches!(error.code(), Some(NO_ANSWER | REFUSED_IN_TRANSACTION))
}

/// Whether the broker is there, and will not allow what was asked.
pub(crate) fn is_refusal(error: &Error) -> bool {
    !error.is_transient() || error.code().is_some_and(|code| LINK_REFUSALS.contains(&code))
}

pub(crate) fn is_not_found(error: &Error) -> bool {
    error.code() == Some(NOT_FOUND)
}

pub(crate) fn is_client_id_taken(error: &Error) -> bool {
    error.code() == Some(CLIENT_ID_TAKEN)
}

pub(crate) fn is_socket_closed(error: &Error) -> bool {
    error.code() == Some(SOCKET_CLOSED)
}
