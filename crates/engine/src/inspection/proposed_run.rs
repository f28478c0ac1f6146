//! The run that `check` is asked about.

use afterimage_model::{Result, TableName, TableSelection, Transform};
use afterimage_settings::Settings;

use super::{Finding, Findings};
use crate::{Checkpoint, Endpoints, Load, Options, RELOAD, TABLES, Updates, transform};

#[derive(Clone, Copy)]
pub struct ProposedRun<'a> {
    pub settings: &'a Settings,
    pub options: &'a Options,
    /// `None` if the target cannot tell.
    pub checkpoint: Option<&'a Checkpoint>,
    /// The setting that needs whole old and new rows, if one does.
    pub needs_whole_rows: Option<&'static str>,
    /// Whether the target can have a table reloaded with no clear to consumers.
    pub target_can_heal: bool,
    /// The source's [`invalid_date_setting`](crate::connector::Connector::invalid_date_setting).
    pub invalid_date_setting: Option<&'static str>,
}

impl ProposedRun<'_> {
    pub fn follows_changes(&self) -> bool {
        self.options.load != Load::Only
    }

    /// The rules and script, as the run would start them.
    pub fn transform(&self, endpoints: &dyn Endpoints) -> Result<Option<Box<dyn Transform>>> {
        let checkpoint = self.checkpoint.cloned().unwrap_or_default();
        transform::resume(endpoints, &checkpoint, self.options, &mut Updates::new())
    }

    /// Each pattern must match one of `names`, which are all that the source or the pipeline has.
    pub fn check_patterns(&self, names: &[TableName], findings: &mut Findings) {
        for (setting, among) in [(&TABLES, "no table"), (&RELOAD, "none of the pipeline's tables")]
        {
            let may_match =
                |name: &&TableName| setting.key == TABLES.key || self.options.tables.includes(name);
            let names = names.iter().filter(may_match);
            for pattern in self.settings.list(setting) {
                if TableSelection::new([pattern]).unmatched(names.clone()).is_some() {
                    let finding =
                        Finding::new(format!("--{} {pattern} matches {among}", setting.key));
                    findings.problem(finding.advice(match nearest(pattern, names.clone()) {
                        Some(name) => format!("did you mean {name}?"),
                        None => "check the name and the database".to_owned(),
                    }));
                }
            }
        }
    }
}

fn nearest<'a>(pattern: &str, names: impl Iterator<Item = &'a TableName>) -> Option<&'a TableName> {
    let table = pattern.rsplit('.').next().unwrap_or(pattern).to_lowercase();
    let rated = names.map(|name| (strsim::jaro_winkler(&table, &name.table.to_lowercase()), name));
    rated.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}
