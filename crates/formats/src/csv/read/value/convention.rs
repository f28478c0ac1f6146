//! The two habits that make one text stand for two values: the decimal mark, and the order of day
//! and month. A value that can be read in only one way is a clue to the habit of its column.

use std::borrow::Cow;

use afterimage_model::{Error, Result};
use afterimage_settings::Setting;

use crate::names::excerpt;

pub trait Convention: Copy + PartialEq + 'static {
    const BOTH: [Self; 2];
    const SETTING: Setting;

    /// The value in the spelling that the model reads, if it is one under this convention.
    fn read(self, text: &str) -> Option<Cow<'_, str>>;

    /// As a user would set it: `csv.date_order=dmy`.
    fn assignment(self) -> String;
}

enum Reading<'a, C> {
    Unknown,
    /// The same under both conventions.
    Plain(Cow<'a, str>),
    Only(C, Cow<'a, str>),
    Ambiguous([Cow<'a, str>; 2]),
}

fn read<C: Convention>(text: &str) -> Reading<'_, C> {
    match C::BOTH.map(|convention| convention.read(text)) {
        [None, None] => Reading::Unknown,
        [Some(value), None] => Reading::Only(C::BOTH[0], value),
        [None, Some(value)] => Reading::Only(C::BOTH[1], value),
        [Some(one), Some(other)] if one == other => Reading::Plain(one),
        [Some(one), Some(other)] => Reading::Ambiguous([one, other]),
    }
}

/// Text that is no value under either convention is returned as it is.
pub fn respell<C: Convention>(text: &str, convention: Option<C>) -> Result<Cow<'_, str>> {
    if let Some(value) = convention.and_then(|it| it.read(text)) {
        return Ok(value);
    }
    match (read::<C>(text), convention) {
        (Reading::Unknown, _) => Ok(text.into()),
        (Reading::Only(needed, _), Some(convention)) => {
            let (text, needed, used) =
                (excerpt(text), needed.assignment(), convention.assignment());
            Err(Error::new(format!("{text} needs {needed}, and the column is read with {used}"))
                .fix("correct the value or the setting"))
        }
        (Reading::Plain(value) | Reading::Only(_, value), _) => Ok(value),
        (Reading::Ambiguous(values), _) => Err(ambiguous::<C>(text, &values)),
    }
}

fn ambiguous<C: Convention>(text: &str, [one, other]: &[Cow<str>; 2]) -> Error {
    let (text, [first, second]) = (excerpt(text), C::BOTH.map(C::assignment));
    Error::new(format!("{text} is ambiguous: it could be {one} or {other}"))
        .fix(format!("set {first} for the first, or {second} for the second"))
}

/// What the values of one column show of a convention.
pub struct Evidence<C> {
    /// The first value that only one convention can read, for each that has such a value.
    clues: Vec<(C, Example)>,
    /// The first ambiguous value with a comma, or else the first of all.
    doubt: Option<Example>,
}

struct Example {
    line: u64,
    text: String,
}

impl<C> Default for Evidence<C> {
    fn default() -> Self {
        Self { clues: Vec::new(), doubt: None }
    }
}

impl<C: Convention> Evidence<C> {
    pub fn observe(&mut self, text: &str, line: u64) {
        let example = || Example { line, text: text.to_owned() };
        match read::<C>(text) {
            Reading::Only(shown, _) if self.shown().all(|known| known != shown) => {
                self.clues.push((shown, example()));
            }
            Reading::Ambiguous(_)
                if self.doubt.is_none() || (text.contains(',') && !self.has_doubtful_comma()) =>
            {
                self.doubt = Some(example());
            }
            _ => {}
        }
    }

    pub fn has_doubtful_comma(&self) -> bool {
        self.doubt.as_ref().is_some_and(|it| it.text.contains(','))
    }

    pub fn has_only_doubts(&self) -> bool {
        self.clues.is_empty() && self.doubt.is_some()
    }

    fn shown(&self) -> impl Iterator<Item = C> {
        self.clues.iter().map(|(convention, _)| *convention)
    }

    /// The convention that these columns show, if one does and none shows the other.
    pub fn agreement<'a>(columns: impl Iterator<Item = &'a Self>) -> Option<C> {
        let mut shown = columns.flat_map(Self::shown);
        shown.next().filter(|&first| shown.all(|other| other == first))
    }

    /// The column's own clues come before `fallback`. `None` says that no value needs a convention.
    pub fn settle(&self, fallback: Option<C>, column: &str) -> Result<Option<C>> {
        let at = |error: Error, line| error.at(format_args!("line {line}: column {column}"));
        match (&self.clues[..], &self.doubt) {
            ([(shown, _)], _) => Ok(Some(*shown)),
            ([(one, first), (other, second), ..], _) => {
                let [first_text, second_text] = [first, second].map(|it| excerpt(&it.text));
                let (one, other) = (one.assignment(), other.assignment());
                let error = Error::new(format!(
                    "{second_text} needs {other}, and {first_text} on line {} needs {one}",
                    first.line
                ));
                let fix = format!("spell the column in one way, or set {}", C::SETTING.key);
                Err(at(error.fix(fix), second.line))
            }
            ([], Some(doubt)) => {
                respell(&doubt.text, fallback).map(|_| fallback).map_err(|it| at(it, doubt.line))
            }
            ([], None) => Ok(None),
        }
    }
}
