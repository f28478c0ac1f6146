//! What people see. Data goes to standard output, and all else to standard error.

pub mod columns;
pub mod progress;
pub mod rows;
pub mod summary;

use std::fmt;
use std::io::{self, Write};

use afterimage_model::{Error, Result};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// A line of data.
pub fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}")
        .map_err(|error| Error::new(format!("cannot write standard output: {error}")))
}

/// A line on standard error, above the progress bar if one is showing.
pub fn say(text: &str) {
    // There is nowhere left to report a failure to.
    progress::BAR.suspend(|| _ = writeln!(io::stderr(), "{text}"));
}

pub fn start_logging() {
    tracing_subscriber::registry().with(PlainLines).init();
}

struct PlainLines;

impl<S: Subscriber> Layer<S> for PlainLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => event.record(&mut Line("warning: ")),
            Level::INFO => event.record(&mut Line("")),
            _ => {}
        }
    }
}

/// Says each field of an event after this prefix.
struct Line(&'static str);

impl Visit for Line {
    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        say(&format!("{}{message:?}", self.0));
    }
}
