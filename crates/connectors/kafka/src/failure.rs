//! librdkafka's errors as ours: which are passing, and what to do about the rest.

use afterimage_model::Error;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

pub(crate) const GRANT: &str = "grant the ACLs that docs/kafka.md lists";

pub(crate) fn explain(error: KafkaError) -> Error {
    match &error {
        // Its own text would quote the value, which may be a password.
        KafkaError::ClientConfig(_, why, key, _) => Error::usage(format!("kafka.{key}: {why}"))
            .fix("librdkafka's CONFIGURATION.md lists the properties"),
        KafkaError::ClientCreation(why) => {
            Error::usage(format!("cannot set up the Kafka client: {why}"))
                .fix("check the kafka.* settings")
        }
        KafkaError::Transaction(failure) => explain_code(failure.code(), &failure.string()),
        KafkaError::AdminOp(code) => explain_code(*code, &code.to_string()),
        _ => match error.rdkafka_error_code() {
            Some(code) => explain_code(code, &code.to_string()),
            None => Error::transient(format!("Kafka: {error}")),
        },
    }
}

/// One broker is out of reach. librdkafka goes on by itself while any other is up.
pub(crate) fn concerns_one_broker(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::BrokerTransportFailure | Code::Resolve))
}

pub(crate) fn explain_code(code: Code, reason: &str) -> Error {
    let text = format!("Kafka says: {reason}");
    let fix = match code {
        Code::Fenced | Code::ProducerFenced => return Error::fenced(),
        Code::Authentication | Code::SaslAuthenticationFailed | Code::UnsupportedSASLMechanism => {
            "check kafka.sasl.mechanism, kafka.sasl.username and kafka.sasl.password"
        }
        Code::SSL => "check kafka.security.protocol and kafka.ssl.ca.location",
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => GRANT,
        Code::InvalidTransactionTimeout => {
            "lower kafka.transaction.timeout.ms to the broker's transaction.max.timeout.ms"
        }
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
            "raise the topic's max.message.bytes, or lower kafka.batch.size below it"
        }
        Code::InvalidRecord => "use a topic that is not compacted, as these messages have no key",
        Code::InvalidTopic
        | Code::InvalidReplicationFactor
        | Code::PolicyViolation
        | Code::InvalidConfig => "create the topic yourself, or choose another",
        Code::BadMessage
        | Code::BadCompression
        | Code::NotImplemented
        | Code::UnsupportedVersion => "check the topic with Kafka's own consumer",
        _ => return Error::transient(text),
    };
    Error::new(text).fix(fix)
}
