//! Turns the AMQP library's errors into ours, each with its kind and remedy.

use afterimage_model::Error;

/// How a broker turns a connection away when another has its client id.
const CLIENT_ID_TAKEN: &str = "InvalidField";
const SOCKET_CLOSED: &str = "Io";

/// The library has an error type for each call, and each buries AMQP's condition at a different
/// depth. All that they have in common is the condition's name in their debug text, so that name
/// becomes the error's code.
pub(crate) fn amqp_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let text = format!("{error:?}");
    let mut conditions = [
        "SaslError",
        "UnauthorizedAccess",
        "(NotFound)",
        "ProtocolHeaderMismatch",
        "MessageDecode",
        "MessageSizeExceeded",
        "(InvalidField)",
        "Io(",
    ]
    .into_iter();
    let condition =
        conditions.find(|name| text.contains(name)).map(|it| it.trim_matches(['(', ')']));
    let ours = match condition {
        Some("SaslError" | "UnauthorizedAccess") => Error::denied(format!(
            "the broker refused the login or the right: {text}"
        ))
        .fix("check USER:PASSWORD@ in the URL, and the rights that docs/privileges.md lists"),
        Some("NotFound") => Error::new(format!("the broker lacks a queue or topic: {text}"))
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

pub(crate) fn is_client_id_taken(error: &Error) -> bool {
    error.code() == Some(CLIENT_ID_TAKEN)
}

pub(crate) fn is_socket_closed(error: &Error) -> bool {
    error.code() == Some(SOCKET_CLOSED)
}
