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
use afterimage_engine::connector::{Connector, path_in};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use afterimage_trail::AuditTrail;

use crate::job::Job;
use crate::settings::{LISTEN, TOKEN};
use access::Access;
use routes::Site;
use trails::Trails;
use watch::Watch;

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
    // The connector's name is all that is served of an endpoint, whose address may hold a password.
    let ends = job.endpoints()?;
    let kinds = ends.map(|end| end.connector.descriptor().name);
    let trails = ["source", "target"].into_iter().zip(ends).filter_map(|(side, end)| {
        let is_trail = end.connector.descriptor().name == AuditTrail.descriptor().name;
        is_trail.then(|| (side, path_in(end.address).to_owned()))
    });
    let folders = trails.collect();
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
