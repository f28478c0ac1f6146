//! Says that the target is ready, or why not.

use afterimage_engine::schema::Readiness;
use afterimage_model::{Error, Result};
use afterimage_verify::TableSummary;
use serde_json::json;

use crate::console::{self, columns};

pub struct Verdict {
    pub readiness: Readiness,
    pub tables: Vec<TableSummary>,
    pub reverse_command: Option<String>,
}

impl Verdict {
    pub fn refusing(obstacle: Error) -> Self {
        let readiness = Readiness { obstacles: vec![obstacle], ..Readiness::default() };
        Self { readiness, tables: Vec::new(), reverse_command: None }
    }

    pub fn is_ready(&self) -> bool {
        self.readiness.obstacles.is_empty()
    }

    pub fn print(&self, in_json: bool) -> Result<()> {
        let Readiness { obstacles, omissions, sequences, foreign_keys } = &self.readiness;
        let is_equal = |it: &&TableSummary| {
            it.not_compared.is_none() && !it.still_differs && it.unsettled == 0
        };
        let equal = Vec::from_iter(self.tables.iter().filter(is_equal));
        let (tables, rows) = (equal.len(), equal.iter().map(|it| it.source_rows).sum::<u64>());
        let mut omissions = Vec::from_iter(omissions.iter().map(ToString::to_string));
        let fix = |error: &Error| error.remedy().map(ToString::to_string);
        if in_json {
            let obstacles = Vec::from_iter(
                obstacles.iter().map(|it| json!({"message": it.message(), "fix": fix(it)})),
            );
            let report = json!({
                "ready": self.is_ready(), "obstacles": obstacles, "not_carried": omissions, "equal_tables": tables,
                "equal_rows": rows, "sequences": sequences, "foreign_keys": foreign_keys,
                "reverse_command": self.reverse_command,
            });
            return console::print(&report.to_string());
        }
        let mut lines = Vec::new();
        if !omissions.is_empty() {
            lines.push("Not carried:".to_owned());
            lines.extend(omissions.drain(..).map(|it| format!("  {it}")));
        }
        if !self.tables.is_empty() {
            lines.push(format!("Equal tables: {tables}, with {rows} rows"));
            lines.push(format!("Sequences that are past the source's: {sequences}"));
            lines.push(format!("Foreign keys that hold: {foreign_keys}"));
        }
        lines.push(
            if self.is_ready() { "The target is ready." } else { "The target is not ready:" }
                .to_owned(),
        );
        for obstacle in obstacles {
            lines.push(format!("  {}", obstacle.message()));
            let fix = fix(obstacle).map(|it| format!("    fix: {it}")).unwrap_or_default();
            lines.extend(fix.lines().map(str::to_owned));
        }
        let mut lines = Vec::from_iter(lines.iter().map(|line| columns::printable(line)));
        if let Some(command) = &self.reverse_command {
            lines.extend(["To carry its changes back, run:".to_owned(), format!("  {command}")]);
        }
        console::print(&lines.join("\n"))
    }
}
