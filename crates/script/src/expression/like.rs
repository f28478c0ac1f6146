//! SQL's `LIKE`, where `%` stands for any characters and `_` for one.

use std::borrow::Cow;

use super::functions::Outcome;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Many,
    One,
    Exactly(char),
}

/// `escape` is empty if there is none.
pub fn like<'a>(text: &'a str, pattern: &str, escape: &str) -> Outcome<'a> {
    let pattern = parse(pattern, escape)?;
    Ok(Cow::Borrowed(if matches(text, &pattern) { "true" } else { "false" }))
}

fn parse(pattern: &str, escape: &str) -> Result<Vec<Part>, String> {
    if escape.chars().count() > 1 {
        return Err(format!("the escape {escape:?} is more than one character"));
    }
    let (escape, mut characters) = (escape.chars().next(), pattern.chars());
    let mut parts = Vec::with_capacity(pattern.len());
    while let Some(character) = characters.next() {
        parts.push(match character {
            _ if Some(character) == escape => {
                Part::Exactly(characters.next().ok_or("the pattern ends with its escape")?)
            }
            '%' => Part::Many,
            '_' => Part::One,
            _ => Part::Exactly(character),
        });
    }
    Ok(parts)
}

/// The pattern is runs of fixed length with `%` between them. The first run must start the text and
/// the last must end it. Each of the others is best placed as early as it fits, so no choice is ever
/// taken back, and the time is at most the text's length times that of the longest run.
fn matches(text: &str, pattern: &[Part]) -> bool {
    let mut runs = pattern.split(|part| *part == Part::Many);
    let Some(mut rest) = runs.next().and_then(|first| after(text, first)) else { return false };
    let Some(last) = runs.next_back() else { return rest.is_empty() };
    for run in runs.filter(|run| !run.is_empty()) {
        match rest.char_indices().find_map(|(start, _)| after(&rest[start..], run)) {
            Some(later) => rest = later,
            None => return false,
        }
    }
    let mut ending = rest.chars().rev();
    last.iter().rev().all(|part| part.takes(ending.next()))
}

/// What follows `run`, if `text` starts with it.
fn after<'a>(text: &'a str, run: &[Part]) -> Option<&'a str> {
    let mut characters = text.chars();
    run.iter().all(|part| part.takes(characters.next())).then_some(characters.as_str())
}

impl Part {
    fn takes(self, character: Option<char>) -> bool {
        character.is_some_and(|it| self == Part::One || self == Part::Exactly(it))
    }
}
