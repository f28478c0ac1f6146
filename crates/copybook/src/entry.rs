//! One data description entry: a level number, a name and its clauses.

use afterimage_model::{Error, Result};

use crate::cursor::Cursor;
use crate::item::Sign;
use crate::limits;
use crate::sentence::is_listing_control;
use crate::source::Place;
use crate::token::{Kind, Token};

const ADD_A_PERIOD: &str = "add one, with a space or the line's end after it";
const EXAMPLE: &str = "05 BALANCE PIC S9(7)V99 COMP-3.";
const OCCURS_EXAMPLE: &str = "OCCURS 1 TO 12 TIMES DEPENDING ON MONTH-COUNT";
/// A name's qualifiers cannot outnumber the levels.
const DEEPEST_LEVEL: u8 = 49;

/// The words that start a clause, besides the usages.
const CLAUSES: &[&str] = &[
    "BLANK",
    "EXTERNAL",
    "GLOBAL",
    "GROUP-USAGE",
    "IS",
    "JUST",
    "JUSTIFIED",
    "LEADING",
    "OCCURS",
    "PIC",
    "PICTURE",
    "REDEFINES",
    "SIGN",
    "SYNC",
    "SYNCHRONISED",
    "SYNCHRONIZED",
    "TRAILING",
    "USAGE",
    "VALUE",
    "VALUES",
    "VOLATILE",
];
const OCCURS_PHRASES: &[&str] = &["ASCENDING", "DEPENDING", "DESCENDING", "INDEXED"];
const FIGURATIVE_CONSTANTS: &[&str] = &[
    "HIGH-VALUE",
    "HIGH-VALUES",
    "LOW-VALUE",
    "LOW-VALUES",
    "NULL",
    "NULLS",
    "QUOTE",
    "QUOTES",
    "SPACE",
    "SPACES",
    "ZERO",
    "ZEROES",
    "ZEROS",
];
const LITERAL_PREFIXES: &[&str] = &["B", "BX", "G", "H", "N", "NX", "U", "UX", "X", "Z"];

pub struct Entry<'a> {
    pub level: u8,
    pub name: Option<&'a str>,
    /// Of the name, or else of the level number.
    pub place: &'a Place,
    pub picture: Option<&'a Token>,
    pub usage: Option<UsageClause>,
    pub sign: Option<Sign>,
    pub redefines: Option<&'a Token>,
    pub occurs: Option<OccursClause<'a>>,
    pub is_synchronized: bool,
    pub is_justified: bool,
    pub is_blank_when_zero: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsageClause {
    Display,
    National,
    Packed,
    Binary,
    NativeBinary,
    /// Micro Focus's `COMP-X`, which has as few bytes as will do.
    CompactBinary,
    /// With its length.
    Float(usize),
    /// An index, a pointer or such as `BINARY-LONG`, none of which takes a picture.
    Integer {
        length: usize,
        is_signed: bool,
    },
    /// One that is refused by name.
    Unsupported,
}

pub struct OccursClause<'a> {
    pub min: usize,
    pub max: usize,
    /// The counter's name and then its qualifiers, or nothing for a fixed number.
    pub depending_on: Vec<&'a Token>,
}

impl<'a> Entry<'a> {
    /// Reads a sentence, which is not empty.
    pub fn parse(sentence: &'a [Token]) -> Result<Self> {
        let (number, rest) = (&sentence[0], &sentence[1..]);
        let level = level_of(number).ok_or_else(|| not_a_level(number))?;
        let unnamed = || Self::new(level, None, &number.place).with_clauses(number, rest);
        match rest.split_first() {
            Some((name, clauses)) if name.kind == Kind::Word => {
                let named = || Self::named(level, name)?.with_clauses(name, clauses);
                // Copybooks that no compiler has seen call their fields VALUE or INDEX.
                match starts_clause(name) {
                    true => unnamed().or_else(|error| named().map_err(|_| error)),
                    false => named(),
                }
            }
            _ => unnamed(),
        }
    }

    /// Conditions, constants and `RENAMES` take none.
    pub fn takes_space(&self) -> bool {
        !matches!(self.level, 66 | 78 | 88)
    }

    pub fn title(&self) -> &str {
        self.name.unwrap_or("FILLER")
    }

    pub fn new(level: u8, name: Option<&'a str>, place: &'a Place) -> Self {
        Self {
            level,
            name,
            place,
            picture: None,
            usage: None,
            sign: None,
            redefines: None,
            occurs: None,
            is_synchronized: false,
            is_justified: false,
            is_blank_when_zero: false,
        }
    }

    fn named(level: u8, name: &'a Token) -> Result<Self> {
        let is_allowed = |it: char| it.is_alphanumeric() || "-_#@$:()".contains(it);
        if !name.text.chars().all(is_allowed) || !name.text.chars().any(char::is_alphabetic) {
            let fix = "use letters, digits and hyphens, with at least one letter";
            return Err(name.place.error(format!("{} is not a name", name.text), fix));
        }
        Ok(Self::new(level, (!name.is("FILLER")).then_some(&name.text), &name.place))
    }

    fn with_clauses(mut self, before: &'a Token, clauses: &'a [Token]) -> Result<Self> {
        let mut cursor = Cursor::after(before, clauses);
        while !cursor.accept(&["."]) {
            match cursor.take_if(|token| token.kind == Kind::Word && level_of(token).is_none()) {
                Some(word) => self.read_clause(word, &mut cursor)?,
                None if cursor.peek().is_none_or(|next| level_of(next).is_some()) => {
                    return Err(cursor.last().place.error(
                        format!("the entry of {} does not end with a period", self.title()),
                        ADD_A_PERIOD,
                    ));
                }
                None => return Err(cursor.expected("a clause", EXAMPLE)),
            }
        }
        match (self.picture, self.usage) {
            (Some(picture), Some(UsageClause::Float(_) | UsageClause::Integer { .. })) => {
                Err(picture.place.error("this usage takes no picture", "remove the picture"))
            }
            _ => Ok(self),
        }
    }

    fn read_clause(&mut self, word: &'a Token, cursor: &mut Cursor<'a>) -> Result<()> {
        match word.text.as_str() {
            "PIC" | "PICTURE" => {
                cursor.accept(&["IS"]);
                set(&mut self.picture, cursor.word("a picture", EXAMPLE)?, word)?;
            }
            "USAGE" | "GROUP-USAGE" => {
                cursor.accept(&["IS"]);
                let usage = cursor.word("a usage", "USAGE IS COMP-3")?;
                set(&mut self.usage, supported_usage(usage)?, word)?;
            }
            _ if usage_of(word).is_some() => set(&mut self.usage, supported_usage(word)?, word)?,
            "SIGNED" | "UNSIGNED"
                if let Some(UsageClause::Integer { is_signed, .. }) = &mut self.usage =>
            {
                *is_signed = word.is("SIGNED");
            }
            "REDEFINES" => {
                let object = cursor.word("a name", "05 DATE-PARTS REDEFINES DATE-TEXT.")?;
                set(&mut self.redefines, object, word)?;
            }
            "OCCURS" => set(&mut self.occurs, occurs(cursor)?, word)?,
            "ASCENDING" | "DESCENDING" | "INDEXED" => skip_keys(cursor)?,
            "SIGN" | "LEADING" | "TRAILING" => set(&mut self.sign, sign(word, cursor)?, word)?,
            "SYNC" | "SYNCHRONIZED" | "SYNCHRONISED" => {
                cursor.accept(&["LEFT", "RIGHT"]);
                self.is_synchronized = true;
            }
            "JUST" | "JUSTIFIED" => {
                cursor.accept(&["RIGHT"]);
                self.is_justified = true;
            }
            "BLANK" => {
                cursor.accept(&["WHEN"]);
                cursor.expect(&["ZERO", "ZEROS", "ZEROES"], "BLANK WHEN ZERO")?;
                self.is_blank_when_zero = true;
            }
            // A constant's value may be any expression.
            "VALUE" if self.level == 78 => {
                while cursor.take_if(|it| it.kind != Kind::Period && !starts_clause(it)).is_some() {
                }
            }
            "VALUE" | "VALUES" => skip_values(cursor, self.level == 88)?,
            "RENAMES" if self.level == 66 => {
                while cursor.take_if(|it| it.kind == Kind::Word && level_of(it).is_none()).is_some()
                {
                }
            }
            // A Year 2000 extension, which leaves the bytes as they are.
            "DATE" if cursor.accept(&["FORMAT"]) => {
                cursor.accept(&["IS"]);
                cursor.word("a date pattern", "DATE FORMAT YYXXXX")?;
            }
            "IS" | "EXTERNAL" | "GLOBAL" | "VOLATILE" => {}
            _ if is_listing_control(word) => {}
            _ => {
                return Err(word.place.error(
                    format!("{} is not a clause that {} can have", word.text, self.title()),
                    "correct its spelling, or end the entry before it with a period",
                ));
            }
        }
        Ok(())
    }
}

fn level_of(token: &Token) -> Option<u8> {
    let is_digits = token.text.len() <= 2 && token.text.bytes().all(|it| it.is_ascii_digit());
    let level = token.text.parse().ok().filter(|_| is_digits)?;
    matches!(level, 1..=DEEPEST_LEVEL | 66 | 77 | 78 | 88).then_some(level)
}

fn not_a_level(token: &Token) -> Error {
    token.place.error(
        format!("expected a level number, found {}", token.text),
        "start an entry with 01 to 49, 66, 77 or 88, and a comment with * in column 7",
    )
}

fn set<T>(clause: &mut Option<T>, value: T, word: &Token) -> Result<()> {
    match clause.replace(value) {
        None => Ok(()),
        Some(_) => Err(word.place.error(
            format!("{} repeats a clause of this entry", word.text),
            "remove one of the two, or end the entry between them with a period",
        )),
    }
}

fn starts_clause(token: &Token) -> bool {
    token.is_any(CLAUSES) || usage_of(token).is_some()
}

fn usage_of(token: &Token) -> Option<UsageClause> {
    Some(match token.text.replace("COMPUTATIONAL", "COMP").as_str() {
        "DISPLAY" => UsageClause::Display,
        "NATIONAL" => UsageClause::National,
        "COMP-3" | "PACKED-DECIMAL" => UsageClause::Packed,
        "COMP" | "COMP-0" | "COMP-4" | "BINARY" => UsageClause::Binary,
        "COMP-5" => UsageClause::NativeBinary,
        "COMP-X" => UsageClause::CompactBinary,
        "COMP-1" => UsageClause::Float(4),
        "COMP-2" => UsageClause::Float(8),
        "INDEX" | "POINTER" | "POINTER-32" | "FUNCTION-POINTER" => {
            UsageClause::Integer { length: 4, is_signed: false }
        }
        "PROCEDURE-POINTER" => UsageClause::Integer { length: 8, is_signed: false },
        "BINARY-CHAR" => UsageClause::Integer { length: 1, is_signed: true },
        "BINARY-SHORT" => UsageClause::Integer { length: 2, is_signed: true },
        "BINARY-LONG" => UsageClause::Integer { length: 4, is_signed: true },
        "BINARY-DOUBLE" => UsageClause::Integer { length: 8, is_signed: true },
        "COMP-6" | "COMP-9" | "COMP-3U" | "COMP-N" | "DISPLAY-1" | "UTF-8" => {
            UsageClause::Unsupported
        }
        _ => return None,
    })
}

fn supported_usage(token: &Token) -> Result<UsageClause> {
    usage_of(token).filter(|usage| *usage != UsageClause::Unsupported).ok_or_else(|| {
        token.place.error(
            format!("the usage {} is not supported", token.text),
            "describe the same bytes with DISPLAY, BINARY or COMP-1 to COMP-5, or as a FILLER",
        )
    })
}

fn sign(word: &Token, cursor: &mut Cursor) -> Result<Sign> {
    if word.is("SIGN") {
        cursor.accept(&["IS"]);
        cursor.expect(&["LEADING", "TRAILING"], "SIGN IS LEADING SEPARATE")?;
    }
    let is_leading = cursor.last().is("LEADING");
    let is_separate = cursor.accept(&["SEPARATE"]);
    cursor.accept(&["CHARACTER"]);
    Ok(match (is_leading, is_separate) {
        (true, true) => Sign::LeadingSeparate,
        (true, false) => Sign::Leading,
        (false, true) => Sign::TrailingSeparate,
        (false, false) => Sign::Trailing,
    })
}

fn occurs<'a>(cursor: &mut Cursor<'a>) -> Result<OccursClause<'a>> {
    let first = occurrences(cursor)?;
    let is_range = cursor.accept(&["TO"]);
    let (min, max) = if is_range { (first, occurrences(cursor)?) } else { (0, first) };
    let place = &cursor.last().place;
    if max < min.max(1) {
        let message = format!("the most occurrences, {max}, must be at least {}", min.max(1));
        return Err(place.error(message, format!("write it as in {OCCURS_EXAMPLE}")));
    }
    cursor.accept(&["TIMES"]);
    while cursor.accept(&["ASCENDING", "DESCENDING", "INDEXED"]) {
        skip_keys(cursor)?;
    }
    match cursor.accept(&["DEPENDING"]) {
        true => Ok(OccursClause { min, max, depending_on: counter(cursor)? }),
        false if is_range => Err(cursor.expected("DEPENDING ON", OCCURS_EXAMPLE)),
        false => Ok(OccursClause { min: max, max, depending_on: Vec::new() }),
    }
}

fn occurrences(cursor: &mut Cursor) -> Result<usize> {
    let number = (cursor.take_if(|token| token.text.bytes().all(|it| it.is_ascii_digit())))
        .ok_or_else(|| cursor.expected("a number of occurrences", OCCURS_EXAMPLE))?;
    number.text.parse().ok().filter(|count| *count <= limits::OCCURRENCES).ok_or_else(|| {
        let message = format!("an array may have at most {} occurrences", limits::OCCURRENCES);
        number.place.error(message, "state the most that the records really hold")
    })
}

fn counter<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<&'a Token>> {
    cursor.accept(&["ON"]);
    let mut names = vec![cursor.word("the counter's name", OCCURS_EXAMPLE)?];
    while names.len() < DEEPEST_LEVEL.into() && cursor.accept(&["OF", "IN"]) {
        names.push(cursor.word("a group's name", "DEPENDING ON LINE-COUNT OF HEADER")?);
    }
    Ok(names)
}

/// Passes the names after `ASCENDING`, `DESCENDING` or `INDEXED`, which take no space.
fn skip_keys(cursor: &mut Cursor) -> Result<()> {
    cursor.accept(&["KEY", "BY"]);
    cursor.accept(&["IS"]);
    cursor.word("a name", "INDEXED BY MONTH-INDEX")?;
    let is_name = |token: &Token| {
        token.kind == Kind::Word
            && token.text.chars().any(char::is_alphabetic)
            && !starts_clause(token)
            && !token.is_any(OCCURS_PHRASES)
    };
    while cursor.take_if(is_name).is_some() {}
    Ok(())
}

/// Passes the literal of a `VALUE` clause, or all those of a condition.
fn skip_values(cursor: &mut Cursor, is_condition: bool) -> Result<()> {
    cursor.accept(&["IS", "ARE"]);
    loop {
        cursor.accept(&["ALL"]);
        cursor.accept(LITERAL_PREFIXES);
        cursor.take_if(is_literal).ok_or_else(|| missing_literal(cursor))?;
        // A doubled quote, or a comma with no space, leaves the next piece attached.
        let is_piece = |it: &Token| is_literal(it) || it.text.starts_with(',');
        while cursor.take_if(|it| it.is_attached && is_piece(it)).is_some() {}
        if is_condition {
            while cursor.accept(&["THRU", "THROUGH", "WHEN", "SET", "TO", "FALSE", "IS"]) {}
        }
        let has_more = is_condition && cursor.peek().is_some_and(|it| it.kind != Kind::Period);
        if !cursor.accept(&["&"]) && !has_more {
            return Ok(());
        }
    }
}

/// A condition with no period takes the next entry's level number for one more of its values.
fn missing_literal(cursor: &Cursor) -> Error {
    let is_name = |it: &Token| it.kind == Kind::Word && it.text.contains(char::is_alphabetic);
    if level_of(cursor.last()).is_some() && cursor.peek().is_some_and(is_name) {
        let message = "the level 88 before this does not end with a period";
        return cursor.last().place.error(message, ADD_A_PERIOD);
    }
    cursor.expected("a literal", "VALUE 'Y'")
}

fn is_literal(token: &Token) -> bool {
    let is_number = token.text.bytes().any(|it| it.is_ascii_digit())
        && token.text.bytes().all(|it| b"0123456789+-.,E".contains(&it));
    token.kind == Kind::Literal || is_number || token.is_any(FIGURATIVE_CONSTANTS)
}
