//! Gathers the warnings that a run's own code logs, so that they join the report.

use std::fmt::Debug;
use std::sync::mpsc::{self, Sender};

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Nothing that `work` logs on this thread is shown.
pub(super) fn collect<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let (sender, warnings) = mpsc::channel();
    let subscriber = tracing_subscriber::registry().with(Collector(sender));
    (tracing::subscriber::with_default(subscriber, work), warnings.try_iter().collect())
}

struct Collector(Sender<String>);

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= Level::WARN {
            event.record(&mut |_: &Field, text: &dyn Debug| _ = self.0.send(format!("{text:?}")));
        }
    }
}
