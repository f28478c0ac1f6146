//! What each path serves.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use serde_json::json;

use super::access::{self, Access, RowData};
use super::metrics;
use super::monitor::Monitor;
use super::response::{self, text};
use super::snapshot::PipelineState;
use super::trails::{self, Trails};

const PAGE: [(&str, &str, &str); 7] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/main.js", "text/javascript", include_str!("page/main.js")),
    ("/common.js", "text/javascript", include_str!("page/common.js")),
    ("/chart.js", "text/javascript", include_str!("page/chart.js")),
    ("/trail.js", "text/javascript", include_str!("page/trail.js")),
];

/// There is no `monitor` for a trail that is served without a pipeline.
pub fn router(access: Access, monitor: Option<Arc<Monitor>>, trails: Trails) -> Router {
    let ok = get(async || text(StatusCode::OK, "ok"));
    let mut router = match monitor.clone() {
        Some(monitor) => Router::new()
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .route("/history.json", get(history))
            .with_state(monitor),
        None => Router::new().route("/readyz", ok.clone()),
    };
    for (path, media_type, body) in PAGE {
        router = router.route(path, get(async move || response::ok(media_type, body)));
    }
    let sides = Vec::from_iter(trails.iter().map(|(side, _)| *side));
    let not_found = "there is no such page; docs/monitoring.md lists them";
    router
        .route("/healthz", ok)
        .route("/status.json", get(status).with_state((monitor, sides)))
        .nest("/trail", trails::router(trails).layer(from_fn(access::require_row_data)))
        .fallback(async move || text(StatusCode::NOT_FOUND, not_found))
        .layer(from_fn_with_state(access, access::admit))
        .layer(map_response(response::add_common_headers))
}

async fn readiness(monitor: State<Arc<Monitor>>) -> Response {
    let state = monitor.snapshot().state;
    let is_ready = matches!(state, PipelineState::Loading | PipelineState::Running);
    text(if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, state.name())
}

async fn metrics(monitor: State<Arc<Monitor>>) -> Response {
    match metrics::render(monitor.snapshot()) {
        Ok(body) => response::ok("text/plain; version=0.0.4", body),
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

async fn history(monitor: State<Arc<Monitor>>) -> Response {
    response::json(monitor.history.to_json())
}

async fn status(
    State((monitor, trail_sides)): State<(Option<Arc<Monitor>>, Vec<&'static str>)>,
    Extension(row_data): Extension<RowData>,
) -> Response {
    let mut status = monitor.map_or(json!({ "pipeline": null }), |monitor| {
        monitor.snapshot().to_json(row_data == RowData::Shown)
    });
    status["version"] = env!("CARGO_PKG_VERSION").into();
    status["row_data"] = row_data.name().into();
    status["trails"] = trail_sides.into();
    response::json(status)
}
