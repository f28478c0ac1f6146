//! Reports the formulas that a run has escaped.

use crate::csv::settings::FORMULAS;

/// It warns of the first ones at once, then at each tenfold count, and of the total when dropped.
#[derive(Default)]
pub struct FormulaTally {
    count: u64,
    reported: u64,
}

impl FormulaTally {
    pub fn add(&mut self, count: u64) {
        self.count += count;
        if self.count >= self.reported.saturating_mul(10) {
            self.report();
        }
    }

    fn report(&mut self) {
        if std::mem::replace(&mut self.reported, self.count) == self.count {
            return;
        }
        let (count, noun) = (self.count, if self.count == 1 { "value" } else { "values" });
        tracing::warn!(
            "escaped {count} {noun} that a spreadsheet would run as a formula, with an apostrophe; \
             {}=keep writes every value exactly",
            FORMULAS.key
        );
    }
}

impl Drop for FormulaTally {
    fn drop(&mut self) {
        self.report();
    }
}
