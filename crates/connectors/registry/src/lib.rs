//! A client of Confluent's schema registry, over its REST API.

mod address;
mod client;
mod references;

use std::sync::Arc;

use afterimage_model::Result;
use afterimage_model::message::SchemaRegistry;
use afterimage_settings::{Kind, Setting, Settings};

pub const SETTINGS: &[Setting] = &[URL, USER, PASSWORD, CA_FILE];

const URL: Setting = Setting {
    key: "sqdata.registry",
    kind: Kind::Text("URL"),
    default: "",
    help: "The schema registry for Avro on a broker: http[s]://[USER:PASSWORD@]HOST:PORT.",
};

const USER: Setting = Setting {
    key: "sqdata.registry_user",
    kind: Kind::Text("USER"),
    default: "",
    help: "The user or API key for the schema registry, instead of the URL's.",
};

const PASSWORD: Setting = Setting {
    key: "sqdata.registry_password",
    kind: Kind::Text("PASSWORD"),
    default: "",
    help: "The password or API secret for the schema registry, instead of the URL's.",
};

const CA_FILE: Setting = Setting {
    key: "sqdata.registry_ca",
    kind: Kind::Text("FILE"),
    default: "",
    help: "PEM certificates to trust for the schema registry, instead of the system's.",
};

/// The registry that the settings name, if they name one. It is not contacted yet.
pub fn from_settings(settings: &Settings) -> Result<Option<Arc<dyn SchemaRegistry>>> {
    client(settings, false)
}

/// As [`from_settings`], but it registers nothing, and only asks whether it could.
pub fn for_dry_run(settings: &Settings) -> Result<Option<Arc<dyn SchemaRegistry>>> {
    client(settings, true)
}

fn client(settings: &Settings, is_dry_run: bool) -> Result<Option<Arc<dyn SchemaRegistry>>> {
    if settings.text(&URL).is_empty() {
        return Ok(None);
    }
    Ok(Some(Arc::new(client::Client::new(settings, is_dry_run)?)))
}
