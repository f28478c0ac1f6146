//! What the user asks of a run.

use std::fmt::{self, Display};
use std::time::Duration;

use afterimage_model::{Error, Result, TableSelection};
use afterimage_settings::{Kind, Setting, Settings, choices};
use jiff::{Timestamp, civil, tz::TimeZone};

const NAME: Setting = Setting {
    key: "name",
    kind: Kind::Text("NAME"),
    default: "default",
    help: "The pipeline's name, which names its slot and its checkpoint.",
};
pub const TABLES: Setting = Setting {
    key: "tables",
    kind: Kind::List("A,B*"),
    default: "",
    help: "The tables to carry, with or without a schema; all by default.",
};
const ONCE: Setting = Setting {
    key: "once",
    kind: Kind::Switch,
    default: "false",
    help: "Stop when all that was committed before the start has been delivered.",
};
const LOAD: Setting = Setting {
    key: "load",
    kind: Kind::Choice(Load::NAMES),
    default: "auto",
    help: "`skip` starts a new pipeline with no bulk load. `only` loads and follows no changes.",
};
const LOAD_WORKERS: Setting = Setting {
    key: "load.workers",
    kind: Kind::Count,
    default: "4",
    help: "How many connections read a load at once, and write it where the target allows.",
};
/// Each has connections and buffers of its own.
const MOST_LOAD_WORKERS: usize = 64;
pub const RELOAD: Setting = Setting {
    key: "reload",
    kind: Kind::List("TABLES"),
    default: "",
    help: "Load these tables again, in place of their rows at the target; all if none is named.",
};
const FROM: Setting = Setting {
    key: "from",
    kind: Kind::Text("X"),
    default: "earliest",
    help: "Where a new pipeline starts in a topic: earliest, latest, a time, an offset or txn:ID.",
};
const UNTIL: Setting = Setting {
    key: "until",
    kind: Kind::Text("X"),
    default: "",
    help: "The last thing to read from a topic: latest, a time, an offset or txn:ID.",
};
const ACCEPT_GAP: Setting = Setting {
    key: "accept_gap",
    kind: Kind::Switch,
    default: "false",
    help: "Go on after a reported gap, without the changes that it lost.",
};

const SKIP: Setting = Setting {
    key: "skip",
    kind: Kind::Repeated("PLACE"),
    default: "",
    help: "Drop the feed's message at this place, written as its error gave it.",
};
const ORDER_WAIT: Setting = Setting {
    key: "order.wait.ms",
    kind: Kind::Count,
    default: "100",
    help: "How long a new message waits for earlier ones that are on their way to other partitions.",
};
const REPEATS_WINDOW: Setting = Setting {
    key: "repeats.window",
    kind: Kind::Count,
    default: "10000",
    help: "How many of a feed's latest messages are remembered, to drop any that are sent again.",
};
/// Each takes 16 bytes of the checkpoint.
const WIDEST_REPEATS_WINDOW: usize = 1_000_000;

const ON_ERROR: Setting = Setting {
    key: "on_error",
    kind: Kind::Choice(OnError::NAMES),
    default: "stop",
    help: "`park` keeps a refused transaction or an unreadable message in the target, and goes on.",
};

const ON_DOUBT: Setting = Setting {
    key: "on_doubt",
    kind: Kind::Choice(OnDoubt::NAMES),
    default: "reload",
    help: "What to do when a table's rows may have changed without the source's log saying how.",
};

const ON_NEW_COLUMN: Setting = Setting {
    key: "on_new_column",
    kind: Kind::Choice(OnNewColumn::NAMES),
    default: "resend",
    help: "Whether older rows are sent again as messages when a column is renamed, or added with \
           a default.",
};

pub const PARTIAL_ROWS: Setting = Setting {
    key: "partial_rows",
    kind: Kind::Choice(PartialRows::NAMES),
    default: "refuse",
    help: "`allow` sends what the source logs of a row to a format that wants whole rows. `complete` \
           fills in the rest, from rows.store or the target's table.",
};

pub const ON_MISSING_ROW: Setting = Setting {
    key: "on_missing_row",
    kind: Kind::Choice(OnMissingRow::NAMES),
    default: "stop",
    help: "What to do with a partial update of a row that the target lacks, as when joining a \
           feed mid-stream. Skipped and inserted rows are counted and reported.",
};

const TIMEOUT: Setting = Setting {
    key: "timeout.seconds",
    kind: Kind::Count,
    default: "30",
    help: "How long a server may be silent before we doubt the connection, and how long a paused \
           process keeps its lease.",
};

const START_WAIT: Setting = Setting {
    key: "start.wait",
    kind: Kind::Switch,
    default: "false",
    help: "Wait for a server that is down or read-only when the run starts, rather than fail.",
};

pub fn timeout(settings: &Settings) -> Duration {
    const DAY: usize = 86_400;
    Duration::from_secs(settings.count(&TIMEOUT).min(DAY) as u64)
}

pub const SETTINGS: &[Setting] = &[
    NAME,
    TABLES,
    ONCE,
    LOAD,
    LOAD_WORKERS,
    RELOAD,
    FROM,
    UNTIL,
    ACCEPT_GAP,
    SKIP,
    ORDER_WAIT,
    REPEATS_WINDOW,
    ON_ERROR,
    ON_DOUBT,
    ON_NEW_COLUMN,
    ON_MISSING_ROW,
    PARTIAL_ROWS,
    TIMEOUT,
    START_WAIT,
];

#[derive(Clone, Debug)]
pub struct Options {
    pub name: String,
    pub tables: TableSelection,
    pub once: bool,
    pub load: Load,
    pub load_workers: usize,
    pub reload: Option<TableSelection>,
    pub from: Bound,
    pub is_from_given: bool,
    pub until: Option<Bound>,
    pub accept_gap: bool,
    pub skipped_places: Vec<String>,
    pub order_wait: Duration,
    pub repeats_window: usize,
    pub reloads_on_doubt: bool,
    pub resends_for_new_columns: bool,
    pub parks_transactions: bool,
    pub parks_messages: bool,
    /// False if the rules hide values, so that nothing may be parked as the source gave it.
    pub parks_content: bool,
    pub waits_at_start: bool,
}

choices! { pub enum Load { Auto = "auto", Skip = "skip", Only = "only" } }
choices! { pub enum PartialRows { Refuse = "refuse", Allow = "allow", Complete = "complete" } }
choices! { pub enum OnMissingRow { Stop = "stop", Skip = "skip", Insert = "insert" } }
choices! { enum OnError { Stop = "stop", Park = "park" } }
choices! { enum OnDoubt { Reload = "reload", Stop = "stop" } }
choices! { enum OnNewColumn { Resend = "resend", Warn = "warn" } }

/// A place in a log. What lies at it is included, whether it starts a run or ends one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    Earliest,
    Latest,
    Time(Timestamp),
    Offset(i64),
    Transaction(String),
}

impl Options {
    pub fn new(settings: &Settings) -> Result<Self> {
        let parks = matches!(settings.choice(&ON_ERROR), OnError::Park);
        let options = Self {
            name: checked_name(settings.text(&NAME))?,
            tables: TableSelection::new(settings.list(&TABLES)),
            once: settings.switch(&ONCE),
            load: settings.choice(&LOAD),
            load_workers: settings.count(&LOAD_WORKERS),
            reload: settings.is_given(&RELOAD).then(|| TableSelection::new(settings.list(&RELOAD))),
            from: Bound::parse(settings, &FROM)?,
            is_from_given: settings.is_given(&FROM),
            until: settings.is_given(&UNTIL).then(|| Bound::parse(settings, &UNTIL)).transpose()?,
            accept_gap: settings.switch(&ACCEPT_GAP),
            skipped_places: settings.list(&SKIP).into_iter().map(|it| it.trim().into()).collect(),
            order_wait: Duration::from_millis(settings.count(&ORDER_WAIT).min(3_600_000) as u64),
            repeats_window: settings.count(&REPEATS_WINDOW),
            reloads_on_doubt: OnDoubt::Reload == settings.choice(&ON_DOUBT),
            resends_for_new_columns: OnNewColumn::Resend == settings.choice(&ON_NEW_COLUMN),
            parks_transactions: parks,
            parks_messages: parks,
            parks_content: true,
            waits_at_start: settings.switch(&START_WAIT),
        };
        if options.until == Some(Bound::Earliest) {
            return Err(Error::usage("--until earliest would read nothing").fix(UNTIL.help));
        }
        if options.load_workers > MOST_LOAD_WORKERS {
            return Err(Error::usage(format!("load.workers cannot be {}", options.load_workers))
                .fix(format!("use at most {MOST_LOAD_WORKERS}")));
        }
        if options.repeats_window > WIDEST_REPEATS_WINDOW {
            return Err(Error::usage(format!(
                "repeats.window cannot be {}",
                options.repeats_window
            ))
            .fix(format!("use at most {WIDEST_REPEATS_WINDOW}")));
        }
        Ok(options)
    }

    /// For a database source, which has no log that the user can choose a part of.
    pub fn refuse_bounds(&self) -> Result<()> {
        if self.from != Bound::Earliest || self.until.is_some() {
            return Err(Error::usage("--from and --until do not apply to a database")
                .fix("use --load skip to start from now, and --once to stop"));
        }
        self.refuse_skips()
    }

    /// For a source that is not a feed.
    pub fn refuse_skips(&self) -> Result<()> {
        if !self.skipped_places.is_empty() {
            return Err(Error::usage("--skip applies only to a feed's messages")
                .fix("--on-error park gets past a transaction that the target refuses"));
        }
        Ok(())
    }
}

/// The name goes into slots, topics and file names, so it keeps to what all of them allow.
fn checked_name(name: &str) -> Result<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if (1..=48).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(name.to_owned());
    }
    Err(Error::usage(format!("--name cannot be {name:?}"))
        .fix("use up to 48 ASCII letters, digits, hyphens and underscores"))
}

impl Bound {
    fn parse(settings: &Settings, setting: &Setting) -> Result<Self> {
        let text = settings.text(setting);
        let in_utc = || text.parse::<civil::DateTime>()?.to_zoned(TimeZone::UTC).map(Into::into);
        if text == "earliest" {
            Ok(Bound::Earliest)
        } else if text == "latest" {
            Ok(Bound::Latest)
        } else if let Some(id) = text.strip_prefix("txn:") {
            Ok(Bound::Transaction(id.to_owned()))
        } else if let Ok(offset @ 0..) = text.parse() {
            Ok(Bound::Offset(offset))
        } else if let Ok(time) = text.parse::<Timestamp>().or_else(|_| in_utc()) {
            Ok(Bound::Time(time))
        } else {
            Err(Error::usage(format!("{} cannot be {text:?}", setting.label())).fix(
                "use earliest, latest, a time such as 2026-03-09T17:00:00Z, an offset, or txn:ID",
            ))
        }
    }
}

/// As `--from` takes it. Checkpoints hold this text.
impl Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Bound::Earliest => f.write_str("earliest"),
            Bound::Latest => f.write_str("latest"),
            Bound::Time(time) => time.fmt(f),
            Bound::Offset(offset) => offset.fmt(f),
            Bound::Transaction(id) => write!(f, "txn:{id}"),
        }
    }
}
