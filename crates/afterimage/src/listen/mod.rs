//! `--listen`: metrics, health and the page.
//!
//! Every thread here is detached and only reads, so that none can hold up the pipeline or its
//! exit. A request about the pipeline is answered from memory.

mod access;
mod address;
mod connections;
mod history;
mod http;
mod metrics;
mod routes;
mod snapshot;
mod trails;
mod watch;

use std::path::Path;
use std::sync::Arc;
use std::thread;

use afterimage_engine::Report;
use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};

use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::{SOURCE, TARGET};
use access::Access;
use routes::Site;
use trails::Trails;
use watch::Watch;

pub const LISTEN: Setting = Setting {
    key: "listen",
    kind: Kind::Text("ADDR"),
    default: "",
    help: "Serve metrics, health and a status page: on loopback for a PORT, or at HOST:PORT.",
};
pub const TOKEN: Setting = Setting {
    key: "listen.token",
    kind: Kind::Text("SECRET"),
    default: "",
    help: "What a client must show to see row data and errors. Without it, only loopback serves them.",
};

/// It does not bind, since the pipeline may be running.
pub fn check(settings: &Settings) -> Result<()> {
    if settings.is_given(&LISTEN) {
        access::checked_token(settings.text(&TOKEN))?;
        address::resolve(settings.text(&LISTEN))?;
    }
    Ok(())
}

/// Serves until the process ends, if the job asks for it.
pub fn serve_pipeline(job: &Arc<Job>, report: &Arc<Report>) -> Result<()> {
    if !job.settings.is_given(&LISTEN) {
        return Ok(());
    }
    let (mut folders, mut kinds) = (Vec::new(), ["", ""]);
    for (at, (side, setting)) in [("source", SOURCE), ("target", TARGET)].iter().enumerate() {
        let endpoint = Endpoint::from_setting(&job.settings, setting)?;
        kinds[at] = kind(endpoint);
        if let Endpoint::Trail(folder) = endpoint {
            folders.push((*side, folder.to_owned()));
        }
    }
    let watch = Arc::new(Watch::new(job.options.name.clone(), kinds, report.clone()));
    serve(&job.settings, Some(watch.clone()), Trails::new(folders))?;
    let (job, sampled) = (job.clone(), watch.clone());
    detach(move || watch.keep_polling(&job))?;
    detach(move || sampled.keep_sampling())
}

/// Serves a trail that has no pipeline here, until the process ends.
pub fn serve_trail(settings: &Settings, folder: &Path) -> Result<()> {
    serve(settings, None, Trails::new(vec![("trail", folder.to_owned())]))
}

fn serve(settings: &Settings, watch: Option<Arc<Watch>>, trails: Trails) -> Result<()> {
    let token = access::checked_token(settings.text(&TOKEN))?;
    let (listener, address) = address::bind(settings.text(&LISTEN))?;
    let access = Access { is_loopback: address.ip().to_canonical().is_loopback(), token };
    tracing::info!("listening on http://{address}");
    if !access.is_loopback && access.token.is_none() {
        tracing::info!("row data and errors are not served there, as listen.token is not set");
    }
    let site = Arc::new(Site { access, watch, trails });
    detach(move || connections::accept_forever(&listener, &site))
}

fn detach(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let started = thread::Builder::new().name("listen".into()).spawn(work);
    started.map(drop).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
}

/// All that is served of an endpoint, since its address may hold a password.
fn kind(endpoint: Endpoint) -> &'static str {
    match endpoint {
        Endpoint::Postgres(_) => "postgres",
        Endpoint::MySql(_) => "mysql",
        Endpoint::Kafka(_) => "kafka",
        Endpoint::Jms(_) => "jms",
        Endpoint::Sqlite(_) => "sqlite",
        Endpoint::Trail(_) => "trail",
        Endpoint::Messages(_) => "file",
    }
}
