//! Makes the text that is parsed: it fills parameters, and obeys `#INCLUDE` and `#DEFINE`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use afterimage_formats::decode_text;
use afterimage_model::Result;

use super::Excerpt;
use super::excerpt::parameter_at;
use super::lexer::{Kind, Token, skim};
use crate::diagnostic::{Checked, File, Span};
use crate::names::Name;

/// Gives the content of a file that a script names.
pub type Read<'a> = &'a dyn Fn(&str) -> std::io::Result<Vec<u8>>;

const DEEPEST_INCLUDE: usize = 16;
const MOST_INCLUDES: usize = 10_000;
/// Of all the included files and the values of all that is defined, as often as each is used.
const MOST_ADDED_BYTES: usize = 16 << 20;
const UNSUPPORTED: [&str; 8] =
    ["#IF", "#IFDEF", "#IFNDEF", "#ELIF", "#ELSEIF", "#ELSE", "#ENDIF", "#UNDEF"];

/// Returns the script with the files that it includes, and the text that they make.
pub fn expand(
    name: &str,
    content: &str,
    parameters: &[(&str, &str)],
    read: Read,
) -> Result<(Arc<File>, Excerpt)> {
    let parameters = parameters.iter().map(|&(name, value)| (name.to_lowercase(), value));
    let mut expansion = Expansion {
        file: File::plain(name, content),
        excerpt: Excerpt::default(),
        parameters: parameters.collect(),
        macros: HashMap::new(),
        read,
        open: Vec::new(),
        includes: 0,
        added_bytes: 0,
    };
    let content = expansion.file.content.clone();
    expansion.add_file(&content, 0).map_err(|it| expansion.file.usage_error(it))?;
    Ok((expansion.file.into(), expansion.excerpt))
}

pub fn read_file(path: &Name, read: Read) -> Checked<Vec<u8>> {
    read(&path.text).map_err(|error| {
        let message = format!("cannot read {}: {error}", path.text);
        path.span.error(message, "correct the path, or put the file beside the script")
    })
}

struct Expansion<'a> {
    file: File,
    excerpt: Excerpt,
    /// These and the macros go by their names in lower case.
    parameters: HashMap<String, &'a str>,
    macros: HashMap<String, Macro>,
    read: Read<'a>,
    /// The content of each file that is being included. A path would not show a cycle, since one
    /// file has many.
    open: Vec<String>,
    includes: usize,
    added_bytes: usize,
}

struct Macro {
    value: String,
    spelling: Option<Spelling>,
}

/// How a script refers to what it has defined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    Word,
    Parameter,
}

/// A file's text, and the offset at which its spans begin.
#[derive(Clone, Copy)]
struct Part<'a> {
    text: &'a str,
    base: usize,
}

impl Part<'_> {
    fn span(self, range: Range<usize>) -> Span {
        Span { start: self.base + range.start, end: self.base + range.end }
    }

    fn starts_line(self, at: usize) -> bool {
        let before = self.text[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\r', '\n', ';'])
    }
}

impl Expansion<'_> {
    fn add_file(&mut self, text: &str, base: usize) -> Checked<()> {
        let (part, mut done) = (Part { text, base }, 0);
        let mut tokens = skim(text).peekable();
        self.open.push(text.to_owned());
        while let Some(Token { kind, start, end }) = tokens.next() {
            let (word, span) = (&text[start..end], part.span(start..end));
            let is = |name: &str| word.eq_ignore_ascii_case(name) && part.starts_line(start);
            if UNSUPPORTED.into_iter().any(is) {
                let message = format!("the directive {word} is not supported");
                return Err(span.error(message, "keep the lines that apply, or use %(NAME)"));
            } else if is("#INCLUDE") || is("#DEFINE") {
                self.add_text(part, done..start)?;
                let is_on_line = |it: &Token, from| !text[from..it.start].contains(['\r', '\n']);
                let (mut last, mut has_ended) = (end, false);
                done = end;
                while let Some(next) = tokens.next_if(|it| !has_ended && is_on_line(it, done)) {
                    has_ended = &text[next.start..next.end] == ";";
                    done = next.end;
                    last = if has_ended { last } else { done };
                }
                let operand = self.filled(part, end..last)?;
                let span = part.span(start..last);
                if is("#INCLUDE") {
                    self.include(&operand, span)
                } else {
                    self.define(&operand, span)
                }?;
            } else if kind == Kind::Word
                && self.macros.contains_key(&word.to_lowercase())
                && !text[..start].ends_with("%(")
            {
                self.add_text(part, done..start)?;
                let value = self.value_of(word, Spelling::Word, span)?.unwrap_or_default();
                self.excerpt.push(&value, span, false);
                done = end;
            }
        }
        self.open.pop();
        self.add_text(part, done..text.len())
    }

    /// Fills each `%(NAME)`. One with no value stays, since it may be in a comment.
    fn add_text(&mut self, part: Part, range: Range<usize>) -> Checked<()> {
        let mut done = range.start;
        for (offset, _) in part.text[range.clone()].match_indices("%(") {
            let start = range.start + offset;
            let Some(name) = parameter_at(&part.text[start..range.end]) else { continue };
            let end = start + name.len() + "%()".len();
            if let Some(value) = self.value_of(name, Spelling::Parameter, part.span(start..end))? {
                self.excerpt.push(&part.text[done..start], part.span(done..start), true);
                self.excerpt.push(&value, part.span(start..end), false);
                done = end;
            }
        }
        self.excerpt.push(&part.text[done..range.end], part.span(done..range.end), true);
        Ok(())
    }

    /// A directive's operand, with its parameters filled.
    fn filled(&mut self, part: Part, range: Range<usize>) -> Checked<String> {
        let script = std::mem::take(&mut self.excerpt);
        self.add_text(part, range)?;
        Ok(std::mem::replace(&mut self.excerpt, script).text.trim().to_owned())
    }

    /// A `--param` wins over a `#DEFINE`.
    fn value_of(&mut self, name: &str, spelling: Spelling, span: Span) -> Checked<Option<String>> {
        let key = name.to_lowercase();
        let given = self.parameters.get(&key).map(|it| it.to_string());
        let Some(defined) = self.macros.get_mut(&key) else { return Ok(given) };
        // In `IF REGION = %(REGION)`, the word is meant as a field.
        if *defined.spelling.get_or_insert(spelling) != spelling {
            let message = format!("{name} is defined, and stands both as a word and as %({name})");
            return Err(span.error(message, "write it in one way, or define another name"));
        }
        let value = given.unwrap_or_else(|| defined.value.clone());
        self.count_bytes(value.len(), span)?;
        Ok(Some(value))
    }

    fn count_bytes(&mut self, bytes: usize, span: Span) -> Checked<()> {
        self.added_bytes += bytes;
        if self.added_bytes > MOST_ADDED_BYTES {
            let message =
                format!("#INCLUDE and #DEFINE add more than {} MiB", MOST_ADDED_BYTES >> 20);
            return Err(span.error(message, "simplify the script"));
        }
        Ok(())
    }

    fn define(&mut self, operand: &str, span: Span) -> Checked<()> {
        let (name, value) = match skim(operand).next() {
            Some(Token { kind: Kind::Word, start: 0, end }) if !operand[end..].starts_with('(') => {
                operand.split_at(end)
            }
            _ => {
                let message = "this form of #DEFINE is not supported";
                return Err(span.error(message, "write #DEFINE NAME value"));
            }
        };
        let value = value.trim_start();
        let value = value.strip_prefix('=').unwrap_or(value).trim_start().to_owned();
        self.macros.insert(name.to_lowercase(), Macro { value, spelling: None });
        Ok(())
    }

    fn include(&mut self, operand: &str, span: Span) -> Checked<()> {
        let path = Name { text: operand.trim_matches(['\'', '"']).to_owned(), span };
        self.includes += 1;
        if path.text.is_empty() {
            return Err(span.error("#INCLUDE names no file", "write its path on the same line"));
        } else if self.open.len() > DEEPEST_INCLUDE || self.includes > MOST_INCLUDES {
            let message = format!(
                "#INCLUDE is nested more than {DEEPEST_INCLUDE} deep, or used more than \
                 {MOST_INCLUDES} times"
            );
            return Err(span.error(message, "include fewer files"));
        }
        let content = read_file(&path, self.read)?;
        self.count_bytes(content.len(), span)?;
        let text = decode_text(&path.text, &content).map_err(|error| span.locate(error))?;
        let file = File::plain(&path.text, &text);
        if self.open.contains(&file.content) {
            let message = format!("{} comes to include itself", path.text);
            return Err(span.error(message, "take out one #INCLUDE of the cycle"));
        }
        let text = file.content.clone();
        let base = self.file.include(file);
        self.add_file(&text, base)?;
        // Its last line may be a comment with no line end.
        self.excerpt.push("\n", span, false);
        Ok(())
    }
}
