//! The requests that we make, and the errors that they can give.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use afterimage_model::message::{Registration, SchemaRegistry};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::{Agent, RequestBuilder};

use crate::address::Address;
use crate::{CA_FILE, PASSWORD, URL, USER, references};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(20);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Client {
    agent: Agent,
    address: Address,
    /// It only asks whether a schema would be accepted.
    is_dry_run: bool,
}

struct Response {
    status: u16,
    body: Value,
}

impl Client {
    pub fn new(settings: &Settings, is_dry_run: bool) -> Result<Self> {
        let tls =
            TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots(settings)?);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        Ok(Self { agent: config.build().into(), address: Address::new(settings)?, is_dry_run })
    }

    fn request(&self, path: &str, content: Option<Value>) -> Result<Response> {
        let url = format!("{}/{path}", self.address.base);
        let response = match content {
            None => self.with_headers(self.agent.get(url)).call(),
            Some(content) => {
                let request = self.with_headers(self.agent.post(url));
                request.content_type(MEDIA_TYPE).send(content.to_string())
            }
        };
        let mut response = response.map_err(|error| self.unreachable(error))?;
        let body = response.body_mut().read_to_vec().map_err(|error| self.unreachable(error))?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        Ok(Response { status: response.status().as_u16(), body })
    }

    fn with_headers<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let request = request.header("Accept", MEDIA_TYPE);
        match &self.address.authorization {
            Some(login) => request.header("Authorization", login),
            None => request,
        }
    }

    fn unreachable(&self, error: ureq::Error) -> Error {
        let message = format!("cannot reach the schema registry at {}: {error}", self.address.base);
        // The TLS library gives OpenSSL's reason only as text.
        let ours = if error.to_string().contains("certificate verify failed") {
            Error::new(message)
                .fix(format!("check the host's name, or trust it with {}", CA_FILE.key))
        } else {
            Error::transient(message).fix(format!("check {}, and that the registry is up", URL.key))
        };
        ours.with_cause(error)
    }

    fn unexpected(&self, task: &str, answer: &Response) -> Error {
        let (base, status, said) = (&self.address.base, answer.status, answer.message());
        let message =
            format!("the schema registry at {base} did not {task}: status {status} {said}");
        let message = message.trim_end();
        let error = match status {
            401 | 403 => Error::denied(message)
                .fix(format!("check {}, {} and that user's rights", USER.key, PASSWORD.key)),
            408 | 429 | 500.. => Error::transient(message),
            404 if !answer.names_missing_item() => Error::new(message).fix(format!(
                "{} must be where Confluent's API is served; Apicurio's ends in /apis/ccompat/v6 \
                 or /apis/ccompat/v7",
                URL.key
            )),
            _ => Error::new(message).fix(format!("check that {} is the feed's registry", URL.key)),
        };
        error.with_code(status)
    }

    /// Adds the schemas that an answer refers to, directly or not, by the names of their types.
    fn fetch_references(
        &self,
        answer: &Response,
        found: &mut HashMap<String, Value>,
    ) -> Result<()> {
        let listed = |answer: &Response| answer.body["references"].as_array().cloned();
        let mut wanted = listed(answer).unwrap_or_default();
        while let Some(reference) = wanted.pop() {
            let text = |member: &str| reference[member].as_str().unwrap_or_default();
            if found.contains_key(text("name")) {
                continue;
            }
            let version = reference["version"].as_i64().unwrap_or(-1);
            let answer = self.request(&format!("{}/{version}", versions(text("subject"))), None)?;
            let task = format!("give version {version} of subject {}", text("subject"));
            let schema = answer.schema().ok_or_else(|| self.unexpected(&task, &answer))?;
            found.insert(text("name").to_owned(), schema.parse().unwrap_or_default());
            wanted.extend(listed(&answer).unwrap_or_default());
        }
        Ok(())
    }

    /// A subject takes a schema that it has had before, whatever its latest one is. A registry that
    /// will not say is taken to accept it.
    fn try_schema(&self, subject: &str, schema: &str) -> Result<Registration> {
        let content = json!({"schema": schema});
        let path = format!("compatibility/{}/latest", versions(subject));
        let is_refused = self.request(&path, Some(content.clone()))?.body["is_compatible"] == false
            && self.request(&subject_path(subject), Some(content))?.status != 200;
        Ok(match is_refused {
            true => Registration::Incompatible("it is incompatible with the latest".to_owned()),
            false => Registration::Accepted(0),
        })
    }
}

impl SchemaRegistry for Client {
    fn schema(&self, id: u32) -> Result<String> {
        let answer = self.request(&format!("schemas/ids/{id}"), None)?;
        let schema = answer.schema();
        let schema =
            schema.ok_or_else(|| self.unexpected(&format!("give schema {id}"), &answer))?;
        let mut referenced = HashMap::new();
        self.fetch_references(&answer, &mut referenced)?;
        Ok(references::inline(schema, referenced))
    }

    fn latest(&self, subject: &str) -> Result<Option<String>> {
        let answer = self.request(&format!("{}/latest", versions(subject)), None)?;
        // A wrong path gives a plain 404 too, but then for every request.
        let is_absent = answer.status == 404
            && (answer.names_missing_item() || self.request("subjects", None)?.status != 404);
        match answer.schema() {
            None if !is_absent => Err(self.unexpected(&format!("show subject {subject}"), &answer)),
            found => Ok(found),
        }
    }

    fn register(&self, subject: &str, schema: &str) -> Result<Registration> {
        if self.is_dry_run {
            return self.try_schema(subject, schema);
        }
        let answer = self.request(&versions(subject), Some(json!({"schema": schema})))?;
        match (answer.status, answer.body["id"].as_u64().and_then(|id| id.try_into().ok())) {
            (200, Some(id)) => Ok(Registration::Accepted(id)),
            (409, _) => Ok(Registration::Incompatible(answer.message())),
            _ => Err(self.unexpected(&format!("register subject {subject}"), &answer)),
        }
    }
}

/// Leaves out the login.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address.base)
    }
}

impl Response {
    fn schema(&self) -> Option<String> {
        self.body["schema"].as_str().filter(|_| self.status == 200).map(String::from)
    }

    /// The API's own codes for a missing subject, version or schema are 40401 and up.
    fn names_missing_item(&self) -> bool {
        self.body["error_code"].as_u64().is_some_and(|code| code / 100 == 404)
    }

    /// Only its start, since a refusal may quote whole schemas.
    fn message(&self) -> String {
        self.body["message"].as_str().unwrap_or_default().chars().take(500).collect()
    }
}

fn versions(subject: &str) -> String {
    subject_path(subject) + "/versions"
}

fn subject_path(subject: &str) -> String {
    format!("subjects/{}", utf8_percent_encode(subject, ESCAPED))
}

fn roots(settings: &Settings) -> Result<RootCerts> {
    let path = settings.text(&CA_FILE);
    if path.is_empty() {
        return Ok(RootCerts::PlatformVerifier);
    }
    let pem = std::fs::read(path)
        .map_err(|error| Error::usage(format!("cannot read {} {path}: {error}", CA_FILE.key)))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    match &certificates.collect::<Vec<_>>()[..] {
        [] => Err(Error::usage(format!("{} {path} holds no PEM certificate", CA_FILE.key))),
        found => Ok(RootCerts::new_with_certs(found)),
    }
}
