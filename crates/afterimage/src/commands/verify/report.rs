//! Prints each finding as it comes, and then the counts.

use afterimage_model::Result;
use afterimage_verify::{ColumnDifference, Finding, Kind, Tally};
use serde_json::{Value, json};
use tracing::warn;

use crate::console::{self, columns};

const SHOWN_CHARACTERS: usize = 60;

pub struct Report {
    in_json: bool,
    has_begun: bool,
}

impl Report {
    pub fn new(in_json: bool) -> Self {
        Self { in_json, has_begun: false }
    }

    /// The JSON is one document, though it is never in memory whole.
    pub fn print(&mut self, finding: &Finding) -> Result<()> {
        if !self.in_json {
            return console::print(&columns::printable(&sentence(finding)));
        }
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        let opening = if has_begun { "," } else { r#"{"differences":["# };
        console::print(&format!("{opening}{}", as_json(finding)))
    }

    pub fn finish(self, tallies: &[Tally]) -> Result<()> {
        for Tally { table, not_compared, .. } in tallies {
            not_compared.inspect(|reason| warn!("{table} was not compared, as {reason}"));
        }
        if !self.in_json {
            summary(tallies).inspect(|it| console::say(it));
            return Ok(());
        }
        let table = |tally: &Tally| {
            let Tally { table, not_compared, .. } = tally;
            let mut object =
                json!({"schema": table.schema, "table": table.table, "not_compared": not_compared});
            figures(tally).into_iter().for_each(|(name, count)| object[name] = count.into());
            object
        };
        let opening = if self.has_begun { "" } else { r#"{"differences":["# };
        let tables = Value::from_iter(tallies.iter().map(table));
        console::print(&format!(r#"{opening}],"tables":{tables}}}"#))
    }
}

fn figures(tally: &Tally) -> [(&'static str, u64); 7] {
    [
        ("source_rows", tally.source_rows),
        ("target_rows", tally.target_rows),
        ("missing", tally.missing),
        ("extra", tally.extra),
        ("different", tally.different),
        ("repaired", tally.repaired),
        ("unsettled", tally.unsettled),
    ]
}

fn summary(tallies: &[Tally]) -> Option<String> {
    let compared: Vec<_> = tallies.iter().filter(|it| it.not_compared.is_none()).collect();
    let first = compared.first()?;
    let line = |name: String, cells: [String; 7]| {
        Vec::from_iter([(name, false)].into_iter().chain(cells.map(|text| (text, true))))
    };
    let mut lines = vec![line("table".into(), figures(first).map(|(name, _)| name.into()))];
    lines.extend(compared.iter().map(|tally| {
        let name = columns::printable(&tally.table.to_string());
        line(name, figures(tally).map(|(_, count)| count.to_string()))
    }));
    Some(columns::align(&lines, &mut Vec::new()))
}

fn sentence(Finding { table, kind, row, count, is_repaired }: &Finding) -> String {
    let pair = |(name, value): &(_, Option<String>)| format!("{name}={}", shown(value, 0));
    let row = Vec::from_iter(row.iter().map(pair)).join(", ");
    let reload = "replicate with --reload loads it again";
    let what = match kind {
        Kind::MissingTable => return format!("{table}: missing at the target; {reload}"),
        Kind::MissingColumn(name) => {
            return format!("{table}: the column {name} is missing at the target; {reload}");
        }
        Kind::Missing => "missing at the target".to_owned(),
        Kind::Extra => "extra at the target".to_owned(),
        Kind::Different(columns) if columns.is_empty() => "different".to_owned(),
        Kind::Different(columns) => Vec::from_iter(columns.iter().map(contrast)).join("; "),
    };
    let times = if *count > 1 { format!(", {count} times") } else { String::new() };
    format!("{table} ({row}): {what}{times}{}", if *is_repaired { " (repaired)" } else { "" })
}

/// Of long values it shows the part where they first differ.
fn contrast(ColumnDifference { name, source, target }: &ColumnDifference) -> String {
    let [ours, theirs] = [source, target].map(|it| it.as_deref().unwrap_or_default().chars());
    let alike = ours.zip(theirs).take_while(|(a, b)| a == b).count();
    let skipped = if alike < SHOWN_CHARACTERS { 0 } else { alike - SHOWN_CHARACTERS / 2 };
    let [source, target] = [source, target].map(|value| shown(value, skipped));
    format!("{name} is {source} at the source and {target} at the target")
}

fn shown(value: &Option<String>, skipped: usize) -> String {
    let Some(text) = value else { return "NULL".to_owned() };
    let mut rest = text.chars().skip(skipped);
    let part: String = rest.by_ref().take(SHOWN_CHARACTERS).collect();
    let is_number =
        !part.is_empty() && part.chars().all(|c| c.is_ascii_digit() || "-.".contains(c));
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let part = if is_number { part } else { format!("{part:?}") };
    format!("{}{part}{}", dots(skipped > 0), dots(rest.next().is_some()))
}

fn as_json(Finding { table, kind, row, count, is_repaired }: &Finding) -> Value {
    let column =
        |it: &ColumnDifference| json!({"name": it.name, "source": it.source, "target": it.target});
    let (kind, columns) = match kind {
        Kind::Missing => ("missing", Vec::new()),
        Kind::Extra => ("extra", Vec::new()),
        Kind::Different(columns) => ("different", columns.iter().map(column).collect()),
        Kind::MissingTable => ("missing_table", Vec::new()),
        Kind::MissingColumn(name) => ("missing_column", vec![json!({"name": name})]),
    };
    json!({
        "schema": table.schema,
        "table": table.table,
        "kind": kind,
        "key": Value::from_iter(row.iter().cloned()),
        "columns": columns,
        "count": count,
        "repaired": is_repaired,
    })
}
