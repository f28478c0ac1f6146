//! A source file's lines, and errors that point into them.

use std::fmt;
use std::rc::Rc;

use afterimage_model::Error;

const TAB_WIDTH: usize = 8;
/// The length of each record of a source library.
const CARD_COLUMNS: usize = 80;
/// A longer line is shown only around the error.
const SHOWN_COLUMNS: usize = 100;
/// DOS ends a text file with Ctrl-Z, and so do some mainframe transfers.
const END_OF_FILE: char = '\u{1a}';

pub struct SourceFile {
    pub name: String,
    /// With tabs expanded, so that an index is a column.
    pub lines: Vec<Vec<char>>,
}

impl SourceFile {
    pub fn new(name: &str, text: &str) -> Rc<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let text = text.trim_end_matches([END_OF_FILE, '\0', '\r', '\n']).replace("\r\n", "\n");
        let mut lines: Vec<_> = text.split(['\n', '\r', '\u{85}']).map(columns).collect();
        // A member that was transferred without line ends is a run of 80-column cards.
        if let [cards] = &lines[..]
            && cards.len().is_multiple_of(CARD_COLUMNS)
            && cards.chunks(CARD_COLUMNS).all(is_card)
        {
            lines = cards.chunks(CARD_COLUMNS).map(<[char]>::to_vec).collect();
        }
        Rc::new(Self { name: name.to_owned(), lines })
    }
}

/// Whether 80 columns end in a sequence number or in nothing, or have COBOL's column 7.
fn is_card(columns: &[char]) -> bool {
    let is_numbered = columns[72..].iter().all(|it| it.is_ascii_digit() || *it == ' ');
    is_numbered || matches!(columns[6], ' ' | '*' | '-')
}

fn columns(line: &str) -> Vec<char> {
    let mut columns = Vec::with_capacity(line.len());
    for character in line.chars() {
        match character {
            '\t' => columns.resize((columns.len() + 1).next_multiple_of(TAB_WIDTH), ' '),
            _ if character.is_whitespace() => columns.push(' '),
            _ => columns.push(character),
        }
    }
    columns
}

/// Some columns of a line. Both count from 0.
#[derive(Clone)]
pub struct Place {
    pub file: Rc<SourceFile>,
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

impl Place {
    pub fn error(&self, message: impl Into<String>, fix: impl Into<String>) -> Error {
        let place = format!("{self}:{}", self.column + 1);
        Error::usage(message).at(place).followed_by(&self.excerpt()).fix(fix.into())
    }

    fn excerpt(&self) -> String {
        let Some(line) = self.file.lines.get(self.line) else { return String::new() };
        let skipped = self.column.saturating_sub(SHOWN_COLUMNS);
        let indent = self.column - skipped;
        let shown: String = (line.iter().skip(skipped).take(indent + SHOWN_COLUMNS))
            .map(|&it| if it.is_control() { ' ' } else { it })
            .collect();
        let number = (self.line + 1).to_string();
        let (margin, indent) = (" ".repeat(number.len()), " ".repeat(indent));
        let carets = "^".repeat(self.width.clamp(1, SHOWN_COLUMNS));
        format!("\n  {number} | {}\n  {margin} | {indent}{carets}", shown.trim_end())
    }
}

/// `ACCOUNT.cpy:12`
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line + 1)
    }
}
