//! What each path serves.

use std::sync::Arc;

use serde_json::json;

use super::access::{Access, RowData};
use super::http::{FORBIDDEN, NOT_FOUND, OK, Request, Response, UNAUTHORIZED, UNAVAILABLE};
use super::metrics;
use super::snapshot::State;
use super::trails::Trails;
use super::watch::Watch;

const PAGE: [(&str, &str, &str); 7] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/main.js", "text/javascript", include_str!("page/main.js")),
    ("/common.js", "text/javascript", include_str!("page/common.js")),
    ("/chart.js", "text/javascript", include_str!("page/chart.js")),
    ("/trail.js", "text/javascript", include_str!("page/trail.js")),
];

pub struct Site {
    pub access: Access,
    /// `None` for a trail with no pipeline.
    pub watch: Option<Arc<Watch>>,
    pub trails: Trails,
}

impl Site {
    pub fn answer(&self, request: &Request) -> Response {
        if !self.access.admits_host(request) {
            return Response::text(FORBIDDEN, "this is loopback: ask for localhost or 127.0.0.1");
        }
        if let Some((_, media_type, text)) = PAGE.iter().find(|file| file.0 == request.path) {
            return Response::ok(media_type, *text);
        }
        let row_data = self.access.row_data(request);
        match (request.path.as_str(), &self.watch) {
            ("/healthz", _) | ("/readyz", None) => Response::text(OK, "ok"),
            ("/readyz", Some(watch)) => match watch.snapshot().state {
                state @ (State::Loading | State::Running) => Response::text(OK, state.name()),
                state => Response::text(UNAVAILABLE, state.name()),
            },
            ("/metrics", Some(watch)) => {
                Response::ok("text/plain; version=0.0.4", metrics::render(&watch.snapshot()))
            }
            ("/history.json", Some(watch)) => Response::json(watch.history.to_json()),
            ("/status.json", watch) => {
                let mut status = watch.as_ref().map_or(json!({ "pipeline": null }), |watch| {
                    watch.snapshot().to_json(row_data == RowData::Shown)
                });
                status["version"] = env!("CARGO_PKG_VERSION").into();
                status["row_data"] = row_data.name().into();
                status["trails"] = self.trails.sides().into();
                Response::json(status)
            }
            (path, _) if path.starts_with("/trail/") => match row_data {
                RowData::Shown => self.trails.answer(request),
                RowData::NeedsToken => {
                    Response::text(UNAUTHORIZED, "send listen.token as Authorization: Bearer TOKEN")
                }
                RowData::Disabled => {
                    Response::text(FORBIDDEN, "beyond loopback, row data needs listen.token set")
                }
            },
            _ => Response::text(NOT_FOUND, "there is no such page; docs/monitoring.md lists them"),
        }
    }
}
