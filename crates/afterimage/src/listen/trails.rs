//! A trail's tables, notifications and actions, a page at a time.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, TryLockError};

use afterimage_model::{Error, ErrorKind, Result};
use afterimage_trail::{Notification, Trail};
use serde_json::{Value, json};

use super::http::{BAD_REQUEST, FAILED, NOT_FOUND, Request, Response, UNAVAILABLE};
use crate::console::trail_action;

const PAGE_NOTIFICATIONS: usize = 25;
const PAGE_ACTIONS: usize = 100;
/// A page ends with the action that passes this size.
const PAGE_BYTES: usize = 1024 * 1024;
const MOST_READERS: usize = 4;

pub struct Trails {
    /// Each with the side of the pipeline that it is on.
    folders: Vec<(&'static str, PathBuf)>,
    /// Closing a connection does not end its reading, so readers have a bound of their own.
    seats: [Mutex<()>; MOST_READERS],
}

impl Trails {
    pub fn new(folders: Vec<(&'static str, PathBuf)>) -> Self {
        Self { folders, seats: Default::default() }
    }

    pub fn sides(&self) -> Vec<&'static str> {
        self.folders.iter().map(|(side, _)| *side).collect()
    }

    pub fn answer(&self, request: &Request) -> Response {
        let read = match request.path.as_str() {
            "/trail/tables" => tables,
            "/trail/notifications" => notifications,
            "/trail/actions" => actions,
            _ => return Response::text(NOT_FOUND, "a trail has tables, notifications and actions"),
        };
        let side = request.parameter("side");
        let found = self.folders.iter().find(|it| side.as_ref().is_none_or(|side| side == it.0));
        let Some((_, folder)) = found else {
            return Response::text(NOT_FOUND, "this pipeline has no such trail");
        };
        let mut seats = self.seats.iter().map(Mutex::try_lock);
        let Some(_seat) = seats.find(|seat| !matches!(seat, Err(TryLockError::WouldBlock))) else {
            return Response::text(UNAVAILABLE, "the trail has too many readers; try again");
        };
        match Trail::open(folder).and_then(|trail| read(&trail, request)) {
            Ok(page) => Response::json(page),
            Err(error) if error.kind() == ErrorKind::Usage => {
                Response::text(BAD_REQUEST, &error.to_string())
            }
            Err(error) => Response::text(FAILED, &error.to_string()),
        }
    }
}

fn tables(trail: &Trail, _: &Request) -> Result<String> {
    let names = trail.table_names()?.into_iter();
    let tables: Value = names.map(|it| json!({ "schema": it.schema, "table": it.table })).collect();
    Ok(json!({ "tables": tables }).to_string())
}

fn notifications(trail: &Trail, request: &Request) -> Result<String> {
    let (schema, table) = (request.parameter("schema"), request.parameter("table"));
    let before = number(request, "before")?;
    let (page, next) =
        trail.newest(schema.as_deref(), table.as_deref(), before, PAGE_NOTIFICATIONS)?;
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

fn actions(trail: &Trail, request: &Request) -> Result<String> {
    let notification = number(request, "notification")?.ok_or_else(|| {
        Error::usage("no transaction is named").fix("add notification=NUMBER, from the list")
    })?;
    let skip = number(request, "skip")?.unwrap_or(0);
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

fn number(request: &Request, name: &str) -> Result<Option<u64>> {
    request.parameter(name).map(|text| text.parse()).transpose().map_err(|_| {
        Error::usage(format!("{name} is not a whole number")).fix("take it from an earlier page")
    })
}
