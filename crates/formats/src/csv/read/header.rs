//! Finds a file's delimiter and its header, below any title.
//!
//! The first rows are parsed with each usual delimiter, and a header is picked for each. If the
//! table is defined, that is the row which names the most of its columns. If not, it is the first
//! row that is no title, and the delimiter wins that gives the most rows as wide as their header.

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use tracing::{info, warn};

use super::columns::{ColumnIndex, header_fix};
use super::file::CsvFile;
use super::record::Record;
use super::records::Dialect;
use super::table::FileTable;
use super::value::looks_like_number_or_date;
use crate::csv::settings::{self, DELIMITER, ENCODING, HEADER, HEADER_LINE, USUAL_DELIMITERS};
use crate::format::{Content, Format};
use crate::names::excerpt;
use crate::settings::FROM_FORMAT;

const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 1024 * 1024;

pub struct Header {
    pub dialect: Dialect,
    /// Where the header is or, in a file that has none, the first row.
    pub line: u64,
    pub is_in_file: bool,
    /// The column of each field. It is empty where the header's field is.
    pub names: Vec<String>,
}

/// The first rows as one delimiter cuts them.
struct Candidate {
    delimiter: u8,
    rows: Vec<Record>,
    /// Its position in `rows`.
    header: usize,
    /// How many of the table's columns the header names.
    named_columns: usize,
}

struct Search<'a> {
    file: &'a CsvFile,
    table: &'a FileTable,
    columns: ColumnIndex<'a>,
    has_header: bool,
    given_line: Option<u64>,
}

impl Header {
    pub fn find(file: &CsvFile, table: &FileTable, settings: &Settings) -> Result<Self> {
        let search = Search {
            file,
            table,
            columns: ColumnIndex::new(&table.columns),
            has_header: settings.switch(&HEADER),
            given_line: settings.text(&HEADER_LINE).parse().ok(),
        };
        let stated = stated_delimiter(file)?;
        let first_line = search.given_line.unwrap_or(if stated.is_some() { 2 } else { 1 });
        let best = match settings::delimiter(settings, &DELIMITER)?.or(stated) {
            Some(delimiter) => search.best(&[delimiter], first_line)?,
            None => search.best(USUAL_DELIMITERS, first_line)?,
        };
        if search.has_header { search.header_of(&best) } else { search.lacking(&best, first_line) }
    }
}

/// The delimiter of a first line such as `sep=;`, which Excel obeys. Its start is also where a file
/// shows that it is no CSV in the expected encoding.
fn stated_delimiter(file: &CsvFile) -> Result<Option<u8>> {
    let mut text = file.text()?;
    let start = text.peek().map_err(|error| error.at("line 1"))?;
    if let Some(kind) = other_document(start) {
        return Err(Error::new(format!("the file is {kind}, and not CSV"))
            .fix("export or download it again, as CSV"));
    } else if start.iter().take(4).any(|&byte| byte == 0) {
        let key = ENCODING.key;
        return Err(Error::new(
            "the file starts with zero bytes, as UTF-16 with no byte-order mark does",
        )
        .fix(format!("set {key}=utf-16le or {key}=utf-16be, or save it as CSV in UTF-8")));
    } else if start.starts_with(b"{\"") || starts_with_xml_message(start) {
        return Err(Error::new("the file holds JSON or XML, and is read as CSV")
            .fix(format!("name the format of its messages with {}", FROM_FORMAT.label())));
    }
    let start = start.strip_prefix(b"\"").unwrap_or(start);
    Ok(match start.split_at_checked("sep=".len()) {
        Some((word, &[delimiter, ..])) if word.eq_ignore_ascii_case(b"sep=") => {
            Some(delimiter).filter(|&it| settings::can_delimit(it))
        }
        _ => None,
    })
}

fn starts_with_xml_message(start: &[u8]) -> bool {
    start.starts_with(b"<") && Format::recognise(Content::Text, start.into()).is_some()
}

/// What a download that failed, or a careless export, leaves under the name of a CSV file.
fn other_document(start: &[u8]) -> Option<&'static str> {
    let start = start.trim_ascii_start();
    let starts_with =
        |mark: &[u8]| start.get(..mark.len()).is_some_and(|it| it.eq_ignore_ascii_case(mark));
    let documents: [(&[u8], _); 4] = [
        (b"PK\x03\x04", "an Excel workbook or a ZIP archive"),
        (b"<!doctype html", "a web page"),
        (b"<html", "a web page"),
        (b"%PDF-", "a PDF document"),
    ];
    documents.into_iter().find(|(mark, _)| starts_with(mark)).map(|(_, kind)| kind)
}

impl Search<'_> {
    fn best(&self, delimiters: &[u8], first_line: u64) -> Result<Candidate> {
        let (mut candidates, mut errors) = (Vec::new(), Vec::new());
        for &delimiter in delimiters {
            match self.candidate(delimiter, first_line) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => errors.push(error),
            }
        }
        // A delimiter that the file does not have cannot explain an error that another one met.
        let is_explained = candidates.iter().any(|it| it.evidence() != (0, 0));
        if let Some(error) = errors.into_iter().next().filter(|_| !is_explained) {
            return Err(error);
        }
        let expected = if self.file.is_named_tsv() { b'\t' } else { b',' };
        let rank = |it: &Candidate| {
            let width = if it.evidence() == (0, 0) { 0 } else { it.width() };
            (it.evidence(), width, it.delimiter == expected)
        };
        candidates.sort_by_key(rank);
        let best = candidates.pop().expect("each delimiter gave a candidate or an error");
        let is_as_good = |other: &&Candidate| {
            other.evidence() == best.evidence() && other.width() > 1 && other.line() == best.line()
        };
        match candidates.iter().find(is_as_good) {
            Some(other) if best.agreeing_rows() > 1 && !self.file.is_named_tsv() => {
                let [one, other] = [&best, other].map(|it| char::from(it.delimiter));
                Err(Error::new(format!("both {one:?} and {other:?} could be the delimiter"))
                    .fix(format!("say which with {}", DELIMITER.key)))
            }
            _ => Ok(best),
        }
    }

    fn candidate(&self, delimiter: u8, first_line: u64) -> Result<Candidate> {
        let mut records = self.file.records(Dialect { delimiter, is_spaced: false }, first_line)?;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while rows.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
            let Some(row) = records.read(Record::default())? else { break };
            bytes += row.source.len();
            rows.push(row);
        }
        let named = |row: &Record| row.filled().filter_map(|it| self.columns.find(it)).count();
        let first = rows.iter().position(|row| !row.is_blank()).unwrap_or(rows.len());
        let header = if !self.has_header || self.given_line.is_some() {
            None
        } else if self.table.is_defined() {
            (first..rows.len()).rev().max_by_key(|&at| named(&rows[at]))
        } else {
            below_title(&rows)
        };
        let header = header.unwrap_or(first);
        let named_columns = rows.get(header).filter(|_| self.has_header).map_or(0, named);
        Ok(Candidate { delimiter, rows, header, named_columns })
    }

    fn header_of(&self, best: &Candidate) -> Result<Header> {
        let Some(row) = best.rows.get(best.header) else {
            return Err(Error::new("the file is empty, and has not even a header")
                .fix("export it again; a table with no rows is a file with only its header"));
        };
        let at_header = |error: Error| error.at(format_args!("line {}", row.line));
        let dialect = Dialect { delimiter: best.delimiter, is_spaced: is_spaced(row) };
        // With its spaces skipped, more of its fields may turn out to be quoted.
        let row =
            &self.file.records(dialect, row.line)?.read(Record::default())?.unwrap_or_default();
        row.check_quoting().and_then(|()| self.check_is_header(row)).map_err(at_header)?;
        self.report_title(&best.rows[..best.header], row);
        let names = self.columns.names_in(row).map_err(at_header)?;
        self.report_undivided(&names);
        Ok(Header { dialect, line: row.line, is_in_file: true, names })
    }

    fn check_is_header(&self, row: &Record) -> Result<()> {
        let FileTable { name, columns, .. } = self.table;
        let (named, others): (Vec<_>, Vec<_>) =
            row.filled().partition(|it| self.columns.find(it).is_some());
        if self.table.is_defined() && named.is_empty() {
            let columns = excerpt(&columns.join(", "));
            return Err(Error::new(format!(
                "no header names a column of {name}, which has {columns}"
            ))
            .fix(format!(
                "check the names and {}, or {}",
                DELIMITER.key,
                header_fix()
            )));
        }
        // A row of data may hold a column's name by chance.
        let values = Vec::from_iter(others.into_iter().filter(|it| looks_like_number_or_date(it)));
        match values.first() {
            Some(value) if self.given_line.is_none() && values.len() >= named.len() => {
                let value = excerpt(value);
                Err(Error::new(format!(
                    "the header seems to be missing: {value} is no column's name"
                ))
                .fix(header_fix()))
            }
            _ => Ok(()),
        }
    }

    /// It is a warning unless the table's definition confirms the header, and the rows above it
    /// are too narrow to be data.
    fn report_title(&self, above: &[Record], header: &Record) {
        let Some(title) = above.iter().find(|row| !row.is_blank()) else { return };
        let (file, line, title) = (self.file.name(), header.line, excerpt(&title.source_text()));
        let notice = format!(
            "{file}: the header is on line {line}, and what is above it is left out: {title}"
        );
        let is_narrow = |row: &Record| row.filled().count() * 2 <= header.filled().count();
        if self.table.is_defined() && above.iter().all(is_narrow) {
            info!("{notice}");
        } else {
            warn!("{notice}; set {} to confirm or correct that", HEADER_LINE.key);
        }
    }

    /// A spreadsheet that opened a file with the wrong delimiter saves each line as one field.
    fn report_undivided(&self, names: &[String]) {
        if let [name] = names
            && !self.table.is_defined()
            && name.bytes().any(|byte| USUAL_DELIMITERS.contains(&byte))
        {
            let (file, name, key) = (self.file.name(), excerpt(name), DELIMITER.key);
            warn!(
                "{file} is read as the one column {name}; if those are several, check {key}, and \
                 that the lines are not in quotes"
            );
        }
    }

    /// With no header, the fields are the table's columns in order.
    fn lacking(&self, best: &Candidate, line: u64) -> Result<Header> {
        let names = match best.width() {
            _ if self.table.is_defined() => self.table.columns.clone(),
            0 => return Err(Error::new("the file is empty").fix("export it again")),
            width => (1..=width).map(|field| format!("column_{field}")).collect(),
        };
        let dialect = Dialect { delimiter: best.delimiter, is_spaced: false };
        Ok(Header { dialect, line, is_in_file: false, names })
    }
}

impl Candidate {
    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, Record::width)
    }

    fn line(&self) -> Option<u64> {
        self.rows.get(self.header).map(|row| row.line)
    }

    /// Why this should be the delimiter. The first number counts for more.
    fn evidence(&self) -> (usize, usize) {
        (self.named_columns, self.agreeing_rows())
    }

    /// How many rows are as wide as the header, itself included, if it has a delimiter at all.
    fn agreeing_rows(&self) -> usize {
        let rows = self.rows.iter().skip(self.header);
        rows.filter(|row| row.width() > 1 && row.width() == self.width()).count()
    }
}

/// The position of the header, if rows above it are a title.
///
/// A row that fills just one field is a title, unless such rows are the file's rule. Rows such as
/// `Exported,2025-03-04` are one if an empty row and then a wider row of names follow them. So is
/// a row that names groups of columns, just above their own names.
fn below_title(rows: &[Record]) -> Option<usize> {
    let filled: Vec<_> = rows.iter().map(|row| row.filled().count()).collect();
    let mut header = filled.iter().position(|&count| count > 1)?;
    for at in header + 1..rows.len() {
        let is_wider = filled[..at].iter().all(|&above| above < filled[at]);
        let is_past_header = rows[header].trimmed().all(|it| !it.is_empty())
            && rows[header].width() >= rows[at].width();
        let has_only_names = !rows[at].filled().any(looks_like_number_or_date);
        let is_below_groups = at == header + 1
            && rows[at].width() == rows[header].width()
            && filled[header] * 2 <= filled[at];
        if (filled[at - 1] == 0 || is_below_groups) && is_wider && has_only_names && !is_past_header
        {
            header = at;
        }
    }
    let undivided = rows[header..].iter().filter(|row| row.width() == 1 && !row.is_blank()).count();
    let divided = rows[header..].iter().filter(|row| row.width() > 1).count();
    (divided > 1 && divided > undivided).then_some(header)
}

fn is_spaced(header: &Record) -> bool {
    let mut later = (1..header.width()).filter_map(|field| header.cell(field)).peekable();
    later.peek().is_some() && later.all(|name| name.starts_with(' '))
}
