//! `--listen`: metrics, health and the page.
//!
//! Every thread here is detached and only reads, so that none can hold up the pipeline or its
//! exit. A request about the pipeline is answered from memory.

mod access;
mod address;
mod history;
mod metrics;
mod monitor;
mod response;
mod routes;
mod server;
mod snapshot;
mod trails;

use std::path::Path;
use std::sync::Arc;
use std::thread;

use afterimage_engine::Report;
use afterimage_engine::connector::{Connector, path_in};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use afterimage_trail::AuditTrail;

use crate::job::Job;
use crate::settings::{LISTEN, TOKEN};
use access::Access;
use monitor::Monitor;
use trails::Trails;

/// Checks the settings without binding the address, which a running pipeline may hold.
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
    // The connector's name is all that is served of an endpoint, whose address may hold a password.
    let ends = job.endpoints()?;
    let kinds = ends.map(|end| end.connector.descriptor().name);
    let trails = ["source", "target"].into_iter().zip(ends).filter_map(|(side, end)| {
        let is_trail = end.connector.descriptor().name == AuditTrail.descriptor().name;
        is_trail.then(|| (side, path_in(end.address).to_owned()))
    });
    let monitor = Arc::new(Monitor::new(job.options.name.clone(), kinds, report.clone()));
    serve(&job.settings, Some(monitor.clone()), trails.collect())?;
    let (job, sampled) = (job.clone(), monitor.clone());
    spawn_detached(move || monitor.keep_polling(&job))?;
    spawn_detached(move || sampled.keep_sampling())
}

/// Serves a trail that has no pipeline here, until the process ends.
pub fn serve_trail(settings: &Settings, folder: &Path) -> Result<()> {
    serve(settings, None, Trails::from([("trail", folder.to_owned())]))
}

fn serve(settings: &Settings, monitor: Option<Arc<Monitor>>, trails: Trails) -> Result<()> {
    let token = access::checked_token(settings.text(&TOKEN))?;
    let (listener, address) = address::bind(settings.text(&LISTEN))?;
    let access = Access { is_loopback: address.ip().to_canonical().is_loopback(), token };
    tracing::info!("listening on http://{address}");
    if !access.is_loopback && access.token.is_none() {
        tracing::info!("row data and errors are not served there, as listen.token is not set");
    }
    let server = server::prepare(listener, routes::router(access, monitor, trails));
    spawn_detached(server.map_err(|error| {
        Error::new(format!("cannot listen on {address}: {error}")).with_cause(error)
    })?)
}

fn spawn_detached(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let started = thread::Builder::new().name("listen".into()).spawn(work);
    started
        .map(drop)
        .map_err(|error| Error::new(format!("cannot start a thread: {error}")).with_cause(error))
}
