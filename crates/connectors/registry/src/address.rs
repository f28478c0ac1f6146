//! Separates the login from the URL, so that the URL can be shown.

use afterimage_engine::ServerUrl;
use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};
use base64::prelude::{BASE64_STANDARD, Engine};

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
        let ServerUrl { scheme, login, host, port, path, .. } =
            ServerUrl::parse(settings.text(&URL)).ok_or_else(invalid)?;
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let base = format!("{scheme}://{host}{port}{}", path.trim_end_matches('/'));
        // A comma would start a list of registries, and `Uri` is what the client accepts.
        if !matches!(scheme, "http" | "https")
            || base.contains(['?', '#', ','])
            || base.parse::<Uri>().is_err()
        {
            return Err(invalid());
        }

        let [user, password] = login.unwrap_or_default();
        let choose = |setting: &Setting, in_url| match settings.text(setting) {
            "" => in_url,
            given => given.as_bytes().to_vec(),
        };
        let login = [choose(&USER, user), choose(&PASSWORD, password)].join(&b':');
        let authorization =
            (login != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(login)));
        Ok(Self { base, authorization })
    }
}
