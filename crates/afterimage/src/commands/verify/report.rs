//! Prints each difference as it comes, and then the counts.

use afterimage_model::Result;
use afterimage_verify::{
    ColumnDifference, Coverage, Difference, DifferenceKind, SkipReason, TableSummary,
};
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
    pub fn print(&mut self, difference: &Difference) -> Result<()> {
        if !self.in_json {
            return console::print(&columns::printable(&sentence(difference)));
        }
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        let opening = if has_begun { "," } else { r#"{"differences":["# };
        console::print(&format!("{opening}{}", as_json(difference)))
    }

    pub fn finish(self, summaries: &[TableSummary]) -> Result<()> {
        for TableSummary { table, not_compared, .. } in summaries {
            not_compared.inspect(|reason| warn!("{table} was not compared, as {}", reason.text()));
        }
        for summary in summaries {
            doubt(summary).inspect(|why| warn!("{}: {why}", summary.table));
        }
        if !self.in_json {
            summary_table(summaries).inspect(|it| console::say(it));
            return Ok(());
        }
        let table = |summary: &TableSummary| {
            let TableSummary { table, not_compared, .. } = summary;
            let mut object = json!({"schema": table.schema, "table": table.table, "not_compared": not_compared.map(SkipReason::text)});
            figures(summary).into_iter().for_each(|(name, count)| object[name] = count.into());
            if summary.coverage.is_some() {
                object["incomplete"] = doubt(summary).into();
            }
            object
        };
        let opening = if self.has_begun { "" } else { r#"{"differences":["# };
        let tables = Value::from_iter(summaries.iter().map(table));
        console::print(&format!(r#"{opening}],"tables":{tables}}}"#))
    }
}

/// Why a feed may not account for all of a table's rows.
fn doubt(summary: &TableSummary) -> Option<String> {
    const UNJUDGED: &str = "so rows that only the target has count as unsettled";
    Some(match summary.coverage? {
        Coverage::Whole => return None,
        Coverage::NoLoad => {
            "the feed has no bulk load of it, so it proves only the rows that it changed".to_owned()
        }
        Coverage::HeadIsGone => format!("the head of the feed has expired, {UNJUDGED}"),
        Coverage::UnknownRows(count) => format!(
            "the feed has no complete bulk load of it, as {count} of its updates are to rows \
             that it never gave, {UNJUDGED}"
        ),
    })
}

fn figures(summary: &TableSummary) -> [(&'static str, u64); 7] {
    [
        ("source_rows", summary.source_rows),
        ("target_rows", summary.target_rows),
        ("missing", summary.missing),
        ("extra", summary.extra),
        ("different", summary.different),
        ("repaired", summary.repaired),
        ("unsettled", summary.unsettled),
    ]
}

fn summary_table(summaries: &[TableSummary]) -> Option<String> {
    let compared: Vec<_> = summaries.iter().filter(|it| it.not_compared.is_none()).collect();
    let first = compared.first()?;
    let line = |name: String, cells: [String; 7]| {
        Vec::from_iter([(name, false)].into_iter().chain(cells.map(|text| (text, true))))
    };
    let mut lines = vec![line("table".into(), figures(first).map(|(name, _)| name.into()))];
    lines.extend(compared.iter().map(|summary| {
        let name = columns::printable(&summary.table.to_string());
        line(name, figures(summary).map(|(_, count)| count.to_string()))
    }));
    Some(columns::align(&lines, &mut Vec::new()))
}

pub fn sentence(Difference { table, kind, row, count, is_repaired }: &Difference) -> String {
    let pair = |(name, value): &(_, Option<String>)| format!("{name}={}", shown(value, 0));
    let row = Vec::from_iter(row.iter().map(pair)).join(", ");
    let reload = "replicate with --reload loads it again";
    let what = match kind {
        DifferenceKind::MissingTable => return format!("{table}: missing at the target; {reload}"),
        DifferenceKind::MissingColumn(name) => {
            return format!("{table}: the column {name} is missing at the target; {reload}");
        }
        DifferenceKind::Missing => "missing at the target".to_owned(),
        DifferenceKind::Extra => "extra at the target".to_owned(),
        DifferenceKind::Different(columns) if columns.is_empty() => "different".to_owned(),
        DifferenceKind::Different(columns) => {
            Vec::from_iter(columns.iter().map(contrast)).join("; ")
        }
    };
    let times = if *count > 1 { format!(", {count} times") } else { String::new() };
    format!("{table} ({row}): {what}{times}{}", if *is_repaired { " (repaired)" } else { "" })
}

/// Where the values are long, it shows the part where they first differ.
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

fn as_json(Difference { table, kind, row, count, is_repaired }: &Difference) -> Value {
    let column =
        |it: &ColumnDifference| json!({"name": it.name, "source": it.source, "target": it.target});
    let (kind, columns) = match kind {
        DifferenceKind::Missing => ("missing", Vec::new()),
        DifferenceKind::Extra => ("extra", Vec::new()),
        DifferenceKind::Different(columns) => ("different", columns.iter().map(column).collect()),
        DifferenceKind::MissingTable => ("missing_table", Vec::new()),
        DifferenceKind::MissingColumn(name) => ("missing_column", vec![json!({"name": name})]),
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
