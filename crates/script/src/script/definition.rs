//! Reads the text of each `DESCRIPTION`, and finds the datastores that it describes.

use afterimage_formats::decode_text;
use afterimage_formats::nested::same_name;

use crate::diagnostic::{Checked, File, Span};
use crate::names::Name;
use crate::syntax::tree::{self, Datastore, Language, Text};
use crate::syntax::{Read, read_file};

/// A description as it is written. One that two groups repeat is one definition.
pub(super) struct Definition<'a> {
    pub written: &'a tree::Description,
    /// The name of the file that holds the text, and where the script gives it.
    pub file: String,
    pub span: Span,
    pub text: String,
    pub key: &'a [Name],
    pub topic: Option<&'a Name>,
    pub subject: Option<&'a Name>,
    groups: Vec<usize>,
    pub is_source: bool,
    /// The positions of the targets that are described by it.
    pub targets: Vec<usize>,
}

impl<'a> Definition<'a> {
    fn read(written: &'a tree::Description, script: &File, read: Read) -> Checked<Self> {
        let (file, span, text) = match &written.text {
            Text::InFile(path) => {
                let text = decode_text(&path.text, &read_file(path, read)?);
                (path.text.clone(), path.span, text.map_err(|error| path.span.locate(error))?)
            }
            // The empty lines make an error give the script's own line.
            Text::Inline(Name { text, span }) => {
                let (file, line) = script.origin(*span);
                (file.to_owned(), *span, "\n".repeat(line - 1) + text)
            }
        };
        Ok(Self {
            written,
            file,
            span,
            text,
            key: &written.key,
            topic: written.topic.as_ref(),
            subject: written.subject.as_ref(),
            groups: Vec::from_iter(written.group),
            is_source: false,
            targets: Vec::new(),
        })
    }

    pub fn alias(&self) -> &'a Name {
        &self.written.alias
    }

    pub fn is(&self, language: Language) -> bool {
        self.written.language == language
    }

    /// Whether this says of the record what `earlier` does, or less.
    fn repeats(&self, earlier: &Self) -> bool {
        let is_same_key = self.key.len() == earlier.key.len()
            && self.key.iter().zip(earlier.key).all(|(a, b)| a.is(&b.text));
        let segment = |it: &Self| it.written.segment.as_ref().map(|it| it.text.to_uppercase());
        self.is(earlier.written.language)
            && self.text.trim() == earlier.text.trim()
            && (is_same_key || self.key.is_empty() || earlier.key.is_empty())
            && segment(self) == segment(earlier)
    }

    fn absorb(&mut self, repeat: Self) {
        self.groups.extend(repeat.groups);
        self.key = if self.key.is_empty() { repeat.key } else { self.key };
        (self.topic, self.subject) = (repeat.topic.or(self.topic), repeat.subject.or(self.subject));
    }
}

pub(super) fn definitions<'a>(
    written: &'a [tree::Description],
    groups: &[Name],
    stores: &[Datastore],
    (source, targets): (Option<&Datastore>, &[&Datastore]),
    script: &File,
    read: Read,
) -> Checked<Vec<Definition<'a>>> {
    let mut all: Vec<Definition> = Vec::new();
    for written in written {
        let new = Definition::read(written, script, read)?;
        match all.iter_mut().find(|it| same_name(&it.alias().text, &written.alias.text)) {
            Some(earlier) if earlier.written.group == written.group => {
                let message = format!("{} is defined twice", written.alias.text);
                return Err(written.alias.span.error(message, "rename one"));
            }
            Some(earlier) if new.repeats(earlier) => earlier.absorb(new),
            _ => all.push(Definition { is_source: source.is_none(), ..new }),
        }
    }
    for store in stores {
        let target = targets.iter().position(|it| std::ptr::eq(*it, store));
        for position in describing(store, groups, &all)? {
            all[position].is_source |= source.is_some_and(|it| std::ptr::eq(it, store));
            all[position].targets.extend(target);
        }
    }
    // A target's copybook gives no key. Where it is the source's too, it has the source's key.
    for position in 0..all.len() {
        let it = &all[position];
        let is_twin = |other: &&Definition| other.is_source && other.text.trim() == it.text.trim();
        if it.is(Language::Cobol) && !it.is_source && it.key.is_empty() {
            all[position].key = all.iter().find(is_twin).map_or(it.key, |source| source.key);
        }
    }
    Ok(all)
}

/// The positions of the definitions that a datastore is described by.
fn describing(store: &Datastore, groups: &[Name], all: &[Definition]) -> Checked<Vec<usize>> {
    let mut positions = Vec::new();
    for name in &store.groups {
        let names = groups.iter().map(|group| group.text.as_str());
        let group = name.among(names, "there is no GROUP named")?;
        positions.extend((0..all.len()).filter(|&it| all[it].groups.contains(&group)));
    }
    for name in &store.descriptions {
        let mut named = (0..all.len()).filter(|&it| same_name(&all[it].alias().text, &name.text));
        let aliases = all.iter().map(|it| it.alias().text.as_str());
        let unknown = || name.unknown(aliases, "there is no DESCRIPTION named");
        positions.push(named.next().ok_or_else(unknown)?);
        if named.next().is_some() {
            let message = format!("two groups have a description named {}", name.text);
            return Err(name.span.error(message, "write DESCRIBED BY GROUP, with one of them"));
        }
    }
    Ok(positions)
}
