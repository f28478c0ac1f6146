//! Who may see what.

use std::net::IpAddr;

use afterimage_model::{Error, Result};
use subtle::ConstantTimeEq;

use super::http::Request;

/// It has no `Debug`, because of the token.
pub struct Access {
    pub is_loopback: bool,
    pub token: Option<String>,
}

/// Whether a client gets row data, which includes the texts of errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowData {
    Shown,
    NeedsToken,
    /// Beyond loopback, with no token set.
    Disabled,
}

pub fn checked_token(text: &str) -> Result<Option<String>> {
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::usage("listen.token must be printable ASCII with no spaces")
            .fix("make one with: openssl rand -hex 16"));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

impl Access {
    /// A web site can point its own name at loopback, and so read us through a visitor's browser.
    pub fn admits_host(&self, request: &Request) -> bool {
        !self.is_loopback || request.host.as_deref().is_none_or(names_loopback)
    }

    pub fn row_data(&self, request: &Request) -> RowData {
        let offered = request.token.as_deref().unwrap_or_default().as_bytes();
        match &self.token {
            Some(token) if token.as_bytes().ct_eq(offered).into() => RowData::Shown,
            Some(_) => RowData::NeedsToken,
            None if self.is_loopback => RowData::Shown,
            None => RowData::Disabled,
        }
    }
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
