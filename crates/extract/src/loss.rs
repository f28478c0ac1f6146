//! Refuses a replacement that is much smaller than what it replaces.
//!
//! A transfer that stops between two records leaves a file that is sound in itself. Only its size
//! shows that the rows which it lacks were not deleted.

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::history::TableEntry;
use crate::settings::MAX_LOSS;

/// A loss that is allowed gets a warning above this percentage, unless the user has set the limit.
const NOTABLE_PERCENT: u64 = 10;
/// One table among a file's may lose fewer rows than this whatever its size, as an array's does.
const FEW_ROWS: u64 = 10;

pub(crate) struct LossLimit {
    percent: u64,
    notable_percent: u64,
}

impl LossLimit {
    pub fn new(settings: &Settings) -> Result<Self> {
        let text = settings.text(&MAX_LOSS);
        let percent = text.trim_end_matches('%').parse().ok().filter(|it| *it <= 100);
        let percent = percent.ok_or_else(|| {
            Error::usage(format!("{} cannot be {text:?}", MAX_LOSS.key))
                .fix("use a whole number from 0 to 100")
        })?;
        let is_given = settings.is_given(&MAX_LOSS);
        Ok(Self { percent, notable_percent: if is_given { percent } else { NOTABLE_PERCENT } })
    }

    /// `old` is `None` for a table that this pipeline has not loaded, whose size is not known.
    pub fn check(&self, file: &str, old: Option<&TableEntry>, new: &TableEntry) -> Result<()> {
        let name = &new.name;
        let refusal = |message: String| {
            Error::gap(message).at(file).fix(format!(
                "check that the file is whole; if it is, run with --accept-gap, or raise {}",
                MAX_LOSS.key
            ))
        };
        if new.records == 0 && self.percent < 100 && old.is_none_or(|it| it.rows > 0) {
            return Err(refusal(format!("it has no records, and would empty {name}")));
        }
        let Some(old) = old else { return Ok(()) };
        let counts =
            [("records", old.records, new.records, 2), ("rows", old.rows, new.rows, FEW_ROWS)];
        for (unit, old, new, least_loss) in counts {
            let lost = old.saturating_sub(new);
            let message = || format!("it has {new} {unit} for {name}, where there were {old}");
            if lost >= least_loss && lost * 100 > old * self.percent {
                return Err(refusal(message() + ", so it may be cut short"));
            } else if unit == "rows" && lost >= FEW_ROWS && lost * 100 > old * self.notable_percent
            {
                tracing::warn!("{file}: {}; the others are deleted", message());
            }
        }
        Ok(())
    }
}
