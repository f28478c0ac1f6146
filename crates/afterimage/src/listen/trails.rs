//! The routes under `/trail/`: a trail's tables, notifications and actions, a page at a time.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use afterimage_model::{Error, ErrorKind, Result};
use afterimage_trail::{Notification, Trail};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::response::{self, text};
use crate::console::trail_action;

const PAGE_NOTIFICATIONS: usize = 25;
const PAGE_ACTIONS: usize = 100;
/// A page ends with the action that takes it past this size.
const PAGE_BYTES: usize = 1024 * 1024;

/// A read goes on after its connection is closed, so the limit on connections does not bound reads.
static READERS: Semaphore = Semaphore::const_new(4);

/// Each trail's folder, with the side of the pipeline that it is on.
pub type Trails = Arc<[(&'static str, PathBuf)]>;

type Parameters = Vec<(String, String)>;
type ReadPage = fn(&Trail, &Parameters) -> Result<String>;

pub fn router(trails: Trails) -> Router {
    let page = |read: ReadPage| get(move |trails, query| serve_page(read, trails, query));
    let not_found = "a trail has tables, notifications and actions";
    Router::new()
        .route("/tables", page(tables))
        .route("/notifications", page(notifications))
        .route("/actions", page(actions))
        .fallback(async move || text(StatusCode::NOT_FOUND, not_found))
        .with_state(trails)
}

async fn serve_page(read: ReadPage, trails: State<Trails>, query: Query<Parameters>) -> Response {
    let side = parameter(&query, "side");
    let found = trails.iter().find(|trail| side.is_none_or(|side| side == trail.0));
    let Some((_, folder)) = found.cloned() else {
        return text(StatusCode::NOT_FOUND, "this pipeline has no such trail");
    };
    let Ok(permit) = READERS.try_acquire() else {
        return text(StatusCode::SERVICE_UNAVAILABLE, "the trail has too many readers; try again");
    };
    let page = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        read(&Trail::open(&folder)?, &query)
    });
    match page.await.unwrap_or_else(|panic| Err(Error::new(panic.to_string()))) {
        Ok(page) => response::json(page),
        Err(error) if error.kind() == ErrorKind::Usage => {
            text(StatusCode::BAD_REQUEST, &error.to_string())
        }
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

fn parameter<'a>(query: &'a Parameters, name: &str) -> Option<&'a str> {
    query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn tables(trail: &Trail, _: &Parameters) -> Result<String> {
    let names = trail.table_names()?.into_iter();
    let tables: Value = names.map(|it| json!({ "schema": it.schema, "table": it.table })).collect();
    Ok(json!({ "tables": tables }).to_string())
}

fn notifications(trail: &Trail, query: &Parameters) -> Result<String> {
    let (schema, table) = (parameter(query, "schema"), parameter(query, "table"));
    let before = number(query, "before")?;
    let (page, next) = trail.newest(schema, table, before, PAGE_NOTIFICATIONS)?;
    let as_json = |it: &Notification| {
        json!({
            "number": it.number, "transaction_id": it.transaction_id, "schema": it.table.schema,
            "table": it.table.table, "table_number": it.table_number, "session": it.session,
            "user": it.user, "commit_time": it.commit_time, "file": it.file, "offset": it.offset,
        })
    };
    let page: Value = page.iter().map(as_json).collect();
    Ok(json!({ "notifications": page, "next": next }).to_string())
}

fn actions(trail: &Trail, query: &Parameters) -> Result<String> {
    let notification = number(query, "notification")?.ok_or_else(|| {
        Error::usage("no transaction is named").fix("add notification=NUMBER, from the list")
    })?;
    let skip = number(query, "skip")?.unwrap_or(0);
    let (mut page, mut bytes, mut seen, mut next) = (Vec::new(), 0, 0, None);
    trail.actions_around(notification, &mut |it| {
        if page.len() == PAGE_ACTIONS || bytes > PAGE_BYTES {
            next = Some(seen);
            return ControlFlow::Break(());
        }
        if let Some(table) = it.action.event.table().filter(|_| seen >= skip) {
            let action = trail_action::as_json(&it, table);
            bytes += action.len();
            page.push(action);
        }
        seen += 1;
        ControlFlow::Continue(())
    })?;
    Ok(format!(r#"{{"actions":[{}],"next":{}}}"#, page.join(","), json!(next)))
}

fn number(query: &Parameters, name: &str) -> Result<Option<u64>> {
    parameter(query, name).map(|text| text.parse()).transpose().map_err(|_| {
        Error::usage(format!("{name} is not a whole number")).fix("take it from an earlier page")
    })
}
