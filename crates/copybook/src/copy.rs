//! Carries out `COPY` and `REPLACE`.

use afterimage_model::{Error, Result};

use crate::cursor::Cursor;
use crate::sentence::{declarations, first_sentence, is_listing_control};
use crate::source::SourceFile;
use crate::token::{Kind, Token};
use crate::{Library, form, limits};

const EXAMPLE: &str = "COPY ADDRESS REPLACING ==:TAG:== BY ==HOME==.";

/// The tokens of a file, with each member in the place of the statement that copies it.
pub fn expand(file_name: &str, text: &str, library: Library) -> Result<Vec<Token>> {
    let mut expansion = Expansion { library, open: Vec::new(), bytes: text.len(), copies: 0 };
    let tokens = expansion.read(file_name, text)?;
    expansion.obey_replace_statements(&tokens)
}

struct Expansion<'a> {
    library: Library<'a>,
    /// The files that are being read, outermost first.
    open: Vec<String>,
    bytes: usize,
    copies: usize,
}

struct Replacement {
    part: Part,
    old: Vec<Token>,
    new: Vec<Token>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Whole,
    Leading,
    Trailing,
}

impl Expansion<'_> {
    fn read(&mut self, file_name: &str, text: &str) -> Result<Vec<Token>> {
        let tokens = form::read_tokens(&SourceFile::new(file_name, text))?;
        self.open.push(file_name.to_owned());
        let (mut rest, mut expanded) = (declarations(&tokens), Vec::new());
        while let Some(first) = rest.first() {
            let taken = match rest {
                [copy, name, ..] if copy.is("COPY") && is_member_name(name) => {
                    let statement = first_sentence(rest);
                    expanded.extend(self.copy(Cursor::after(copy, &statement[1..]))?);
                    statement.len()
                }
                [exec, _, include, name, end, ..]
                    if exec.is("EXEC") && include.is("INCLUDE") && end.is("END-EXEC") =>
                {
                    // Db2 itself supplies these two.
                    if !name.is_any(&["SQLCA", "SQLDA"]) {
                        expanded.extend(self.member(name)?);
                    }
                    5
                }
                _ => {
                    expanded.extend((!is_listing_control(first)).then(|| first.clone()));
                    1
                }
            };
            rest = &rest[taken..];
        }
        self.open.pop();
        Ok(expanded)
    }

    fn copy(&mut self, mut statement: Cursor) -> Result<Vec<Token>> {
        let name = (statement.take_if(is_member_name))
            .ok_or_else(|| statement.expected("a member's name", EXAMPLE))?;
        if statement.accept(&["OF", "IN"]) {
            statement.take_if(is_member_name);
        }
        statement.accept(&["SUPPRESS"]);
        let replacements = match statement.accept(&["REPLACING"]) {
            true => Replacement::parse_all(&mut statement)?,
            false => Vec::new(),
        };
        if !statement.accept(&["."]) {
            return Err(statement.expected("REPLACING or a period", EXAMPLE));
        }
        let tokens = self.member(name)?;
        self.replace(&tokens, &replacements)
    }

    fn member(&mut self, name: &Token) -> Result<Vec<Token>> {
        let (file_name, text) = (self.library)(&name.as_written()).map_err(|error| {
            let fix = error.remedy().map(ToString::to_string);
            name.place
                .error(error.message(), fix.unwrap_or("put the member beside this file".into()))
        })?;
        if self.open.contains(&file_name) {
            let message = format!("{file_name} copies itself, through {}", self.open.join(", "));
            return Err(name.place.error(message, "remove one of these COPY statements"));
        }
        self.copies += 1;
        if self.open.len() > limits::COPY_DEPTH {
            return Err(too_much(name, format!("COPY is nested over {} deep", limits::COPY_DEPTH)));
        } else if self.copies > limits::COPIES {
            return Err(too_much(name, format!("over {} members are copied", limits::COPIES)));
        }
        self.count(text.len(), name)?;
        self.read(&file_name, &text)
    }

    fn count(&mut self, bytes: usize, cause: &Token) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > limits::SOURCE_BYTES {
            let message =
                format!("the copybook expands to over {} MiB", limits::SOURCE_BYTES >> 20);
            return Err(too_much(cause, message));
        }
        Ok(())
    }

    /// A `REPLACE` statement holds until the next one, or until `REPLACE OFF`.
    fn obey_replace_statements(&mut self, mut tokens: &[Token]) -> Result<Vec<Token>> {
        let is_statement = |pair: &[Token]| {
            pair[0].is("REPLACE") && pair[1].is_any(&["==", "LEADING", "TRAILING", "OFF"])
        };
        let (mut replacements, mut replaced) = (Vec::new(), Vec::new());
        while let Some(start) = tokens.windows(2).position(is_statement) {
            replaced.extend(self.replace(&tokens[..start], &replacements)?);
            let sentence = first_sentence(&tokens[start..]);
            let mut statement = Cursor::after(&sentence[0], &sentence[1..]);
            replacements = match statement.accept(&["OFF"]) {
                true => Vec::new(),
                false => Replacement::parse_all(&mut statement)?,
            };
            statement.expect(&["."], "REPLACE OFF.")?;
            tokens = &tokens[start + sentence.len()..];
        }
        replaced.extend(self.replace(tokens, &replacements)?);
        Ok(replaced)
    }

    fn replace(
        &mut self,
        mut tokens: &[Token],
        replacements: &[Replacement],
    ) -> Result<Vec<Token>> {
        let mut replaced = Vec::with_capacity(tokens.len());
        // Whether text that was replaced by nothing had a space before it.
        let mut follows_space = false;
        while let Some(first) = tokens.first() {
            let (mut new, taken) = match replacements.iter().find_map(|it| it.apply(tokens)) {
                Some((new, taken)) => {
                    self.count(new.iter().map(|it| it.text.len() + 1).sum(), first)?;
                    (new, taken)
                }
                None => (vec![first.clone()], 1),
            };
            follows_space |= !first.is_attached;
            if let Some(head) = new.first_mut() {
                head.is_attached = !std::mem::take(&mut follows_space);
            }
            replaced.extend(new);
            tokens = &tokens[taken..];
        }
        Ok(replaced)
    }
}

/// A field may be called `COPY`, and is then followed by a clause or a period.
fn is_member_name(token: &Token) -> bool {
    matches!(token.kind, Kind::Word | Kind::Literal)
        && !token.is_any(&["PIC", "PICTURE", "OCCURS", "REDEFINES"])
}

fn too_much(cause: &Token, message: String) -> Error {
    cause.place.error(message, "give a copybook of only the records that are wanted")
}

impl Replacement {
    fn parse_all(statement: &mut Cursor) -> Result<Vec<Self>> {
        let (mut replacements, mut words) = (Vec::new(), 0);
        while statement.peek().is_some_and(|next| next.kind != Kind::Period) {
            let replacement = Self::parse(statement)?;
            words += replacement.old.len();
            if words > limits::REPLACED_WORDS {
                let message = format!("over {} words are to be replaced", limits::REPLACED_WORDS);
                return Err(statement.last().place.error(message, "edit the member instead"));
            }
            replacements.push(replacement);
        }
        Ok(replacements)
    }

    fn parse(statement: &mut Cursor) -> Result<Self> {
        let part = match statement.take_if(|it| it.is_any(&["LEADING", "TRAILING"])) {
            Some(word) if word.is("LEADING") => Part::Leading,
            Some(_) => Part::Trailing,
            None => Part::Whole,
        };
        let old = operand(statement)?;
        if old.is_empty() {
            let fix = format!("write it as in {EXAMPLE}");
            return Err(statement.last().place.error("there is no text to replace", fix));
        }
        statement.expect(&["BY"], EXAMPLE)?;
        let new = operand(statement)?;
        if part != Part::Whole && (old.len() > 1 || new.len() > 1) {
            return Err(statement.last().place.error(
                "LEADING and TRAILING replace a part of one word",
                "write it as in REPLACING LEADING ==IN-== BY ==OUT-==",
            ));
        }
        Ok(Self { part, old, new })
    }

    /// If these tokens start with the old text: what replaces it, and how many tokens it was.
    fn apply(&self, tokens: &[Token]) -> Option<(Vec<Token>, usize)> {
        let first = tokens.first()?;
        let (old, new) = (&self.old[0].text, self.new.first().map_or("", |it| &it.text));
        let text = match self.part {
            Part::Whole => {
                let found = tokens.get(..self.old.len())?;
                let is_match = found.iter().zip(&self.old).all(|(it, old)| it.text == old.text);
                let moved = |it: &Token| Token { place: first.place.clone(), ..it.clone() };
                return is_match.then(|| (self.new.iter().map(moved).collect(), found.len()));
            }
            _ if first.kind != Kind::Word => return None,
            Part::Leading => [new, first.text.strip_prefix(old)?].concat(),
            Part::Trailing => [first.text.strip_suffix(old)?, new].concat(),
        };
        Some((Vec::from_iter((!text.is_empty()).then(|| Token { text, ..first.clone() })), 1))
    }
}

/// Pseudo-text, a literal or a word.
fn operand(statement: &mut Cursor) -> Result<Vec<Token>> {
    let is_text = |token: &Token| matches!(token.kind, Kind::Word | Kind::Literal);
    let mut tokens = Vec::new();
    if statement.accept(&["=="]) {
        while let Some(token) = statement.take_if(|it| it.kind != Kind::Delimiter) {
            tokens.push(token.clone());
        }
        statement.expect(&["=="], EXAMPLE)?;
    } else {
        let first =
            statement.take_if(is_text).ok_or_else(|| statement.expected("text", EXAMPLE))?;
        tokens.push(first.clone());
        while let Some(token) = statement.take_if(|it| it.is_attached && is_text(it)) {
            tokens.push(token.clone());
        }
    }
    Ok(tokens)
}
