//! Lines on standard error, for people or as JSON.

use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::Error;
use jiff::Timestamp;
use serde_json::json;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::progress;

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub fn start_logging(in_json: bool) {
    IS_JSON.store(in_json, Ordering::Relaxed);
    if in_json {
        std::panic::set_hook(Box::new(|panic| write("error", "", &panic.to_string(), None)));
    }
    tracing_subscriber::registry().with(Lines).init();
}

pub(super) fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

/// A line on standard error, above the progress bar if one is showing.
pub fn say(text: &str) {
    write("info", "", text, None);
}

/// The error that ends the run.
pub fn complain(error: &Error) {
    write("error", "error: ", error.message(), error.remedy().map(ToString::to_string).as_deref());
}

fn write(level: &str, prefix: &str, message: &str, fix: Option<&str>) {
    let (message, fix) = (without_logins(message), fix.map(without_logins));
    let line = if is_json() {
        let fix = fix.map_or(String::new(), |fix| format!(r#","fix":{}"#, json!(fix)));
        let (time, message) = (Timestamp::now(), json!(message));
        format!(r#"{{"time":"{time:.3}","level":"{level}","message":{message}{fix}}}"#)
    } else {
        let fix = fix.map_or(String::new(), |fix| format!("\n  fix: {fix}"));
        format!("{prefix}{message}{fix}")
    };
    // There is nowhere left to report a failure to.
    progress::BAR.suspend(|| _ = io::stderr().write_all((line + "\n").as_bytes()));
}

/// A URL that was given in the wrong place, as a name or a path, is quoted like any other text.
fn without_logins(text: &str) -> String {
    let mask = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        let (login, place) = rest.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        (!password.starts_with("PASSWORD")).then(|| format!("{scheme}://{user}:…@{place}"))
    };
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| mask(word).unwrap_or_else(|| word.to_owned())).collect()
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => {
                event.record(&mut Line { level: "warning", prefix: "warning: " });
            }
            Level::INFO => event.record(&mut Line { level: "info", prefix: "" }),
            _ => {}
        }
    }
}

/// Writes each field of an event.
struct Line {
    level: &'static str,
    prefix: &'static str,
}

impl Visit for Line {
    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        write(self.level, self.prefix, &format!("{message:?}"), None);
    }
}
