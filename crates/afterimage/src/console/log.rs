//! The log on standard error, as text or as JSON.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_model::Error;
use indicatif::MultiProgress;
use jiff::Timestamp;
use serde_json::json;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// Progress bars share standard error with the log, which hides them while it writes a line.
pub(super) static PROGRESS_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static IS_JSON: AtomicBool = AtomicBool::new(false);

pub fn start_logging(in_json: bool) {
    IS_JSON.store(in_json, Ordering::Relaxed);
    if in_json {
        std::panic::set_hook(Box::new(|panic| write("error", "", &panic.to_string(), None)));
    }
    tracing_subscriber::registry().with(LogLayer).init();
}

pub(super) fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

/// Logs a line, above the progress bar if one is showing.
pub fn say(text: &str) {
    write("info", "", text, None);
}

/// Logs the error that ends the run, with its remedy.
pub fn print_error(error: &Error) {
    write("error", "error: ", error.message(), error.remedy().map(ToString::to_string).as_deref());
}

fn write(level: &str, prefix: &str, message: &str, fix: Option<&str>) {
    let (message, fix) = (without_passwords(message), fix.map(without_passwords));
    let line = if is_json() {
        let fix = fix.map_or(String::new(), |fix| format!(r#","fix":{}"#, json!(fix)));
        let (time, message) = (Timestamp::now(), json!(message));
        format!(r#"{{"time":"{time:.3}","level":"{level}","message":{message}{fix}}}"#)
    } else {
        let fix = fix.map_or(String::new(), |fix| format!("\n  fix: {fix}"));
        format!("{prefix}{message}{fix}")
    };
    // There is nowhere left to report a failure to.
    PROGRESS_BARS.suspend(|| _ = io::stderr().write_all((line + "\n").as_bytes()));
}

/// Hides the password of every URL in `text`. A URL that the user gave by mistake as a name or a
/// path is not known to be one, and so an error may quote it whole.
fn without_passwords(text: &str) -> String {
    let mask = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        let (login, place) = rest.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        (!password.starts_with("PASSWORD")).then(|| format!("{scheme}://{user}:…@{place}"))
    };
    let words = text.split_inclusive(char::is_whitespace);
    words.map(|word| mask(word).unwrap_or_else(|| word.to_owned())).collect()
}

struct LogLayer;

impl<S: Subscriber> Layer<S> for LogLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => {
                event.record(&mut FieldWriter { level: "warning", prefix: "warning: " });
            }
            Level::INFO => event.record(&mut FieldWriter { level: "info", prefix: "" }),
            _ => {}
        }
    }
}

/// Writes each field of an event as a line of the log.
struct FieldWriter {
    level: &'static str,
    prefix: &'static str,
}

impl Visit for FieldWriter {
    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        write(self.level, self.prefix, &format!("{message:?}"), None);
    }
}
