//! Sorts a broker's failures into those that a new connection may cure, and the rest.

use std::fmt::Debug;

use afterimage_model::Error;

/// The library has an error type for each call, and each buries AMQP's condition at another
/// depth. Its name in the debug text is what they have in common.
pub(crate) fn classify(failure: &impl Debug) -> Error {
    let text = format!("{failure:?}");
    let names = |conditions: &[&str]| conditions.iter().any(|name| text.contains(name));
    if names(&["SaslError", "UnauthorizedAccess"]) {
        Error::new(format!("the broker refused the login or the right: {text}"))
            .fix("check USER:PASSWORD@ in the URL, and the rights that docs/privileges.md lists")
    } else if names(&["(NotFound)"]) {
        Error::new(format!("the broker lacks a queue or topic: {text}"))
            .fix("create those that docs/jms.md lists")
    } else if names(&["ProtocolHeaderMismatch"]) {
        Error::new("the server does not answer in AMQP 1.0")
            .fix("name the broker's AMQP port, with jmss:// if it uses TLS")
    } else if names(&["MessageDecode", "MessageSizeExceeded"]) {
        Error::new(format!("a message cannot be carried: {text}"))
            .fix("see the broker's log and its limit on a message's size")
    } else {
        Error::transient(format!("the broker failed: {text}")).fix("see the broker's log")
    }
}

/// Whether the broker turned a connection away because another has its client id.
pub(crate) fn is_client_id_taken(error: &Error) -> bool {
    error.message().contains("(InvalidField)")
}
