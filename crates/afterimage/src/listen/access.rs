//! Who may see what: the checks of the method, the `Host` header and the token.

use std::net::IpAddr;

use afterimage_model::{Error, Result};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::response::text;

/// It does not implement `Debug`, so that the token cannot reach a log.
#[derive(Clone)]
pub struct Access {
    pub is_loopback: bool,
    pub token: Option<String>,
}

/// Whether a client gets row data, which includes the texts of errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowData {
    Shown,
    NeedsToken,
    /// The address is not loopback, and no token is set.
    Disabled,
}

pub fn checked_token(text: &str) -> Result<Option<String>> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::usage("listen.token must be printable ASCII with no spaces")
            .fix("make one with: openssl rand -hex 16"));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

/// The middleware of every route. It adds the client's [`RowData`] to a request that it admits.
pub async fn admit(State(access): State<Access>, mut request: Request, next: Next) -> Response {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return text(StatusCode::METHOD_NOT_ALLOWED, "everything here is read-only: use GET");
    }
    if access.is_loopback && !is_addressed_to_loopback(&request) {
        return text(StatusCode::FORBIDDEN, "this is loopback: ask for localhost or 127.0.0.1");
    }
    let offered = bearer_token(&request).unwrap_or_default().as_bytes();
    let row_data = match &access.token {
        Some(token) if token.as_bytes().ct_eq(offered).into() => RowData::Shown,
        Some(_) => RowData::NeedsToken,
        None if access.is_loopback => RowData::Shown,
        None => RowData::Disabled,
    };
    request.extensions_mut().insert(row_data);
    next.run(request).await
}

/// The middleware of the routes that serve nothing but row data.
pub async fn require_row_data(
    Extension(row_data): Extension<RowData>,
    request: Request,
    next: Next,
) -> Response {
    match row_data {
        RowData::Shown => next.run(request).await,
        RowData::NeedsToken => {
            let advice = "send listen.token as Authorization: Bearer TOKEN";
            ([(WWW_AUTHENTICATE, "Bearer")], text(StatusCode::UNAUTHORIZED, advice)).into_response()
        }
        RowData::Disabled => {
            text(StatusCode::FORBIDDEN, "beyond loopback, row data needs listen.token set")
        }
    }
}

fn bearer_token(request: &Request) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// This guards against DNS rebinding: a web site points its own name at loopback, and then reads
/// these pages through a visitor's browser. Such a request still names that site as its host.
fn is_addressed_to_loopback(request: &Request) -> bool {
    let header = request.headers().get(HOST).map(|host| host.to_str().unwrap_or_default());
    header.into_iter().chain(request.uri().host()).all(names_loopback)
}

fn names_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

impl RowData {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shown => "shown",
            Self::NeedsToken => "needs_token",
            Self::Disabled => "disabled",
        }
    }
}
