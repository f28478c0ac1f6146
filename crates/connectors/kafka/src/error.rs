//! Turns librdkafka's errors into ours, each with its kind and remedy.

use afterimage_model::{Error, ErrorKind};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

const ACL_CODES: [Code; 4] = [
    Code::TopicAuthorizationFailed,
    Code::GroupAuthorizationFailed,
    Code::ClusterAuthorizationFailed,
    Code::TransactionalIdAuthorizationFailed,
];

pub(crate) fn kafka_error(error: KafkaError) -> Error {
    match &error {
        // Its own text would quote the value, which may be a password.
        KafkaError::ClientConfig(_, why, key, _) => Error::usage(format!("kafka.{key}: {why}"))
            .fix("librdkafka's CONFIGURATION.md lists the properties"),
        KafkaError::ClientCreation(why) => {
            Error::usage(format!("cannot set up the Kafka client: {why}"))
                .fix("check the kafka.* settings")
        }
        KafkaError::Transaction(error) => error_for_code(error.code(), &error.string()),
        KafkaError::AdminOp(code) => error_for_code(*code, &code.to_string()),
        _ => match error.rdkafka_error_code() {
            Some(code) => error_for_code(code, &code.to_string()),
            None => Error::transient(format!("Kafka: {error}")).with_cause(error),
        },
    }
}

/// One broker is out of reach. librdkafka goes on by itself while any other is up.
pub(crate) fn concerns_one_broker(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::BrokerTransportFailure | Code::Resolve))
}

pub(crate) fn lacks_acl(error: &Error) -> bool {
    error.cause_as::<Code>().is_some_and(|code| ACL_CODES.contains(code))
}

/// Any code that is not listed here is taken to be transient.
pub(crate) fn error_for_code(code: Code, reason: &str) -> Error {
    use ErrorKind::{Denied, Fatal, Rejected};
    let error =
        Error::transient(format!("Kafka says: {reason}")).with_code(code as i32).with_cause(code);
    let (kind, fix) = match code {
        Code::Fenced | Code::ProducerFenced => return Error::fenced(),
        Code::Authentication | Code::SaslAuthenticationFailed | Code::UnsupportedSASLMechanism => {
            (Denied, "check kafka.sasl.mechanism, kafka.sasl.username and kafka.sasl.password")
        }
        _ if ACL_CODES.contains(&code) => (Denied, "grant the ACLs that docs/kafka.md lists"),
        Code::SSL => (Fatal, "check kafka.security.protocol and kafka.ssl.ca.location"),
        Code::InvalidTransactionTimeout => {
            (Fatal, "lower kafka.transaction.timeout.ms to the broker's transaction.max.timeout.ms")
        }
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
            (Rejected, "raise the topic's max.message.bytes, or lower kafka.batch.size below it")
        }
        Code::InvalidRecord => (
            Rejected,
            "use a topic that is not compacted, as these messages have no key; if they \
                        are clears, set rows.store and --reload the table",
        ),
        Code::InvalidTopic
        | Code::InvalidReplicationFactor
        | Code::PolicyViolation
        | Code::InvalidConfig => (Fatal, "create the topic yourself, or choose another"),
        Code::BadMessage
        | Code::BadCompression
        | Code::NotImplemented
        | Code::UnsupportedVersion => (Fatal, "check the topic with Kafka's own consumer"),
        _ => return error,
    };
    error.with_kind(kind).fix(fix)
}
