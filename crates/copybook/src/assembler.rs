//! Reads assembler macro statements: `label OPERATION KEYWORD=value,KEYWORD=(a,b) remarks`.

use std::rc::Rc;

use afterimage_model::Result;

use crate::source::{Place, SourceFile};

/// The index of column 72, where any character says that the statement goes on.
const CONTINUATION: usize = 71;

pub struct Statement {
    pub operation: String,
    pub place: Place,
    operands: Vec<Operand>,
}

pub struct Operand {
    keyword: String,
    /// Without parentheses: `((ORDER,SNGL))` has `ORDER` and `SNGL`.
    pub values: Vec<String>,
    pub place: Place,
}

/// A character of the operands, with its line and column.
type Character = (char, usize, usize);

impl Statement {
    pub fn operand(&self, keyword: &str) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.keyword == keyword)
    }

    pub fn required(&self, keyword: &str) -> Result<&Operand> {
        self.operand(keyword).filter(|operand| !operand.first().is_empty()).ok_or_else(|| {
            self.place.error(
                format!("this {} statement has no {keyword}=", self.operation),
                "add it, with no space before it, since a space starts the remarks",
            )
        })
    }
}

impl Operand {
    pub fn first(&self) -> &str {
        self.values.first().map_or("", String::as_str)
    }

    pub fn has(&self, value: &str) -> bool {
        self.values.iter().skip(1).any(|it| it == value)
    }

    pub fn positive_number(&self, most: usize) -> Result<usize> {
        self.first().parse().ok().filter(|number| (1..=most).contains(number)).ok_or_else(|| {
            let message = format!("{}= must be a number from 1 to {most}", self.keyword);
            self.place.error(message, format!("write it as in {}=12", self.keyword))
        })
    }
}

/// The statements of a file, where `is_operation` tells an operation in column 1 from a label.
pub fn statements(file: &Rc<SourceFile>, is_operation: fn(&str) -> bool) -> Vec<Statement> {
    let mut lines = file.lines.iter().enumerate().filter(|(_, line)| !is_comment(line)).peekable();
    let mut statements = Vec::new();
    while let Some((number, line)) = lines.next() {
        let text = statement_columns(line);
        let (mut start, mut end) = word_from(text, 0);
        let word = |start, end| String::from_iter(&text[start..end]).to_uppercase();
        let (next_start, next_end) = word_from(text, end);
        if is_operation(&word(next_start, next_end))
            || start == 0 && !is_operation(&word(start, end))
        {
            (start, end) = (next_start, next_end);
        }
        let place = Place { file: file.clone(), line: number, column: start, width: end - start };
        let operation = word(start, end);

        let mut field = OperandField::default();
        let mut goes_on = field.read(line, number, end);
        let mut is_marked = is_continued(line);
        // An editor may have moved or dropped the mark, but a comma shows as well that more follows.
        while let Some((number, line)) = lines.next_if(|(_, next)| {
            let (start, end) = word_from(next, 0);
            start > 0
                && (is_marked || goes_on)
                && !is_operation(&String::from_iter(&next[start..end]))
        }) {
            goes_on = goes_on && field.read(line, number, 0);
            is_marked = is_continued(line);
        }
        statements.push(Statement { operation, place, operands: field.split(file) });
    }
    statements
}

/// The job control around a DBD is passed over too.
fn is_comment(line: &[char]) -> bool {
    let text = statement_columns(line);
    matches!(text[word_from(text, 0).0..], [] | ['*', ..] | ['.', '*', ..] | ['/', '/' | '*', ..])
}

fn is_continued(line: &[char]) -> bool {
    statement_columns(line).len() == CONTINUATION
        && line.get(CONTINUATION).is_some_and(|it| *it != ' ')
}

/// A line that runs on past column 80 has no mark and no sequence number.
fn statement_columns(line: &[char]) -> &[char] {
    let is_card = line.iter().skip(80).all(|it| *it == ' ');
    if is_card { &line[..line.len().min(CONTINUATION)] } else { line }
}

fn word_from(text: &[char], from: usize) -> (usize, usize) {
    let start = (from..text.len()).find(|&column| text[column] != ' ').unwrap_or(text.len());
    (start, (start..text.len()).find(|&column| text[column] == ' ').unwrap_or(text.len()))
}

#[derive(Default)]
struct OperandField {
    /// All but quoted text, which only remarks and patterns have.
    characters: Vec<Character>,
    is_quoted: bool,
}

impl OperandField {
    /// Reads a line's operands, and says whether they go on in the next.
    fn read(&mut self, line: &[char], number: usize, from: usize) -> bool {
        let text = statement_columns(line);
        for (column, &character) in text.iter().enumerate().skip(word_from(text, from).0) {
            match character {
                '\'' => self.is_quoted = !self.is_quoted,
                _ if self.is_quoted => {}
                ' ' => return self.awaits_operand(),
                _ => self.characters.push((character.to_ascii_uppercase(), number, column)),
            }
        }
        self.awaits_operand() || is_continued(line)
    }

    fn awaits_operand(&self) -> bool {
        self.characters.last().is_none_or(|last| last.0 == ',')
    }

    fn split(&self, file: &Rc<SourceFile>) -> Vec<Operand> {
        let mut depth = 0;
        let pieces = self.characters.split(|&(character, ..)| {
            depth += i64::from(character == '(') - i64::from(character == ')');
            character == ',' && depth == 0
        });
        let operand = |piece: &[Character]| {
            let &(_, line, column) = piece.first()?;
            let text: String =
                piece.iter().map(|it| it.0).filter(|it| !"()".contains(*it)).collect();
            let (keyword, values) = text.split_once('=')?;
            let width = piece.iter().filter(|it| it.1 == line).count();
            Some(Operand {
                keyword: keyword.to_owned(),
                values: values.split(',').map(str::to_owned).collect(),
                place: Place { file: file.clone(), line, column, width },
            })
        };
        pieces.filter_map(operand).collect()
    }
}
