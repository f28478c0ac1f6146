//! What each SASL mechanism needs, and what to do when its login fails.
//!
//! librdkafka does the logins itself. It fetches and renews OIDC tokens on a thread of its own,
//! through libcurl. The `rdkafka` crate's token callback would not do: it runs only while a client is
//! polled, which an admin client never is, and it cannot send the extensions that Confluent Cloud needs.

use afterimage_model::{Error, ErrorKind, Result};

use crate::properties::Properties;

const TOKEN_ENDPOINT: &str = "sasl.oauthbearer.token.endpoint.url";
const METHOD: &str = "sasl.oauthbearer.method";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mechanism {
    Password,
    OAuth,
    Kerberos,
}

impl Mechanism {
    /// `None` without SASL.
    pub fn of(properties: &Properties) -> Option<Self> {
        properties.security_protocol().starts_with("sasl").then(|| {
            match properties.sasl_mechanism() {
                Some("OAUTHBEARER") => Self::OAuth,
                Some("GSSAPI") | None => Self::Kerberos,
                Some(_) => Self::Password,
            }
        })
    }
}

/// Refuses a login that could never get a token, which librdkafka would wait for in silence.
pub(crate) fn check(properties: &Properties) -> Result<()> {
    let has_tokens = properties.given(TOKEN_ENDPOINT).is_some()
        || properties.given(METHOD).is_some_and(|it| it.eq_ignore_ascii_case("oidc"))
        || properties.given("enable.sasl.oauthbearer.unsecure.jwt").is_some();
    if Mechanism::of(properties) == Some(Mechanism::OAuth) && !has_tokens {
        return Err(Error::usage("OAUTHBEARER has nowhere to get a token from").fix(format!(
            "set kafka.{TOKEN_ENDPOINT}, kafka.sasl.oauthbearer.client.id and \
             kafka.sasl.oauthbearer.client.secret"
        )));
    }
    Ok(())
}

/// Our default for this login, if it needs one.
pub(crate) fn default(properties: &Properties) -> Option<(&'static str, &'static str)> {
    let is_given = |key| properties.given(key).is_some();
    match Mechanism::of(properties)? {
        Mechanism::OAuth if is_given(TOKEN_ENDPOINT) => Some((METHOD, "oidc")),
        // The usual `kinit` needs a keytab. Without one, the tickets are someone else's to renew.
        Mechanism::Kerberos
            if !is_given("sasl.kerberos.keytab") && !is_given("sasl.kerberos.kinit.cmd") =>
        {
            Some(("sasl.kerberos.min.time.before.relogin", "0"))
        }
        _ => None,
    }
}

/// Gives an error from connecting the remedy that suits the mechanism.
pub(crate) fn with_remedy(error: Error, properties: &Properties) -> Error {
    let remedy = match (error.kind(), Mechanism::of(properties)) {
        (ErrorKind::Denied, Some(Mechanism::OAuth)) => {
            "check kafka.sasl.oauthbearer.token.endpoint.url, .client.id, .client.secret and .scope, \
             and that the broker accepts the token's issuer and audience"
        }
        (ErrorKind::Denied, Some(Mechanism::Kerberos)) => {
            "check kafka.sasl.mechanism, kafka.sasl.kerberos.keytab, .principal and .service.name; \
             Kerberos needs kinit and Cyrus SASL's GSSAPI module, which Debian has in krb5-user and \
             libsasl2-modules-gssapi-mit"
        }
        // With no code, nothing has failed yet. No broker is tried until there is a token or ticket.
        (ErrorKind::Transient, Some(Mechanism::OAuth)) if error.code().is_none() => {
            "check that kafka.sasl.oauthbearer.token.endpoint.url answers, and then the brokers"
        }
        (ErrorKind::Transient, Some(Mechanism::Kerberos)) if error.code().is_none() => {
            "check that the KDC in krb5.conf answers, and then the brokers"
        }
        (ErrorKind::Transient, _) => {
            "start the broker, or correct the address and kafka.security.protocol"
        }
        _ => return error,
    };
    error.fix(remedy)
}
