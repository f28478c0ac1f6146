//! Parts the login from the URL, so that the URL can be shown.

use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::{PASSWORD, URL, USER};

pub struct Address {
    /// With no login, and no slash at its end.
    pub base: String,
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
}

impl Address {
    pub fn new(settings: &Settings) -> Result<Self> {
        let invalid = || {
            Error::usage(format!("{} is not a registry's URL", URL.key))
                .fix("write http://HOST:PORT or https://USER:PASSWORD@HOST:PORT")
        };
        let (scheme, rest) = settings.text(&URL).split_once("://").ok_or_else(invalid)?;
        // At the last `@`, so that no part of an unescaped password is taken for the host.
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let base = format!("{scheme}://{}", place.trim_end_matches('/'));
        let is_valid = matches!(scheme, "http" | "https")
            && !place.contains(['?', '#', ','])
            && base.parse::<Uri>().is_ok_and(|uri| has_host_and_valid_port(&uri));
        if !is_valid {
            return Err(invalid());
        }

        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let choose = |setting: &Setting, in_url| match settings.text(setting) {
            "" => percent_decode_str(in_url).collect(),
            given => given.as_bytes().to_vec(),
        };
        let login = [choose(&USER, user), choose(&PASSWORD, password)].join(&b':');
        let authorization =
            (login != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(login)));
        Ok(Self { base, authorization })
    }
}

fn has_host_and_valid_port(uri: &Uri) -> bool {
    uri.authority().is_some_and(|it| it.port_u16().is_some() || it.as_str() == it.host())
}
