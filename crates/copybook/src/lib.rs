//! Reads COBOL copybooks and IMS database descriptions (DBDs). No I/O.
//!
//! A copybook passes through these stages: `form` finds its margins and has `token` split it, `copy`
//! brings in its members, `sentence` and `entry` parse it, and `layout` places each item, with the
//! lengths that `picture` and `field` give. A DBD is read by `assembler` and `dbd`.

mod assembler;
mod copy;
mod counter;
mod cursor;
mod dbd;
mod entry;
mod field;
mod form;
mod item;
mod layout;
mod limits;
mod picture;
mod sentence;
mod source;
mod token;

use std::path::Path;

use afterimage_model::{Error, Result};

pub use dbd::{Dbd, Segment, SequenceField};
use entry::Entry;
use field::Inherited;
pub use item::{Class, Content, Field, Item, Number, Occurs, Sign, Usage};
use sentence::Sentence;
use source::SourceFile;
use token::Token;

/// Gives the name and the text of the member that a `COPY` statement names.
pub type Library<'a> = &'a dyn Fn(&str) -> Result<(String, String)>;

/// The records of a copybook: its 01 and 77 levels, or else one named after the file.
pub fn read_copybook(file_name: &str, text: &str, library: Library) -> Result<Vec<Item>> {
    check_size(file_name, text)?;
    let tokens = token::join(copy::expand(file_name, text, library)?);
    let entries = entries(&tokens)?;
    if entries.is_empty() {
        let fix = "give a copybook with entries such as 05 NAME PIC X(30).";
        return Err(Error::usage("no record is described").at(file_name).fix(fix));
    }
    let clauses = Inherited::from_program(sentence::has_decimal_comma(&tokens));
    let stem =
        Path::new(file_name).file_stem().unwrap_or_default().to_string_lossy().to_uppercase();
    layout::records(entries, &stem, clauses)
}

pub fn read_dbd(file_name: &str, text: &str) -> Result<Dbd> {
    check_size(file_name, text)?;
    dbd::read(&SourceFile::new(file_name, text))
}

/// Whether a file is meant as a copybook, by its name or else by its content. It may have mistakes.
pub fn is_copybook(file_name: &str, text: &str) -> bool {
    has_extension(file_name, &["cpy", "cob", "cbl", "copy", "cobol", "copybook"])
        || may_be_member(file_name, text) && form::has_field(&SourceFile::new(file_name, text))
}

/// Whether a file is meant as a DBD, by its name or else by its content. It may have mistakes.
pub fn is_dbd(file_name: &str, text: &str) -> bool {
    has_extension(file_name, &["dbd"])
        || may_be_member(file_name, text)
            && dbd::has_dbd_statement(&SourceFile::new(file_name, text))
}

/// Members of a mainframe library are saved under any name, but SQL and XML may quote one in a comment.
fn may_be_member(file_name: &str, text: &str) -> bool {
    let start = text.trim_start_matches('\u{feff}').trim_start();
    let creates_table = || {
        text.lines().any(|line| {
            line.trim_start().get(..7).is_some_and(|it| it.eq_ignore_ascii_case("CREATE "))
        })
    };
    text.len() <= limits::SOURCE_BYTES
        && !has_extension(file_name, &["sql", "ddl", "xsd"])
        && !start.starts_with(['<', '{'])
        && !creates_table()
}

fn has_extension(file_name: &str, extensions: &[&str]) -> bool {
    let extension = Path::new(file_name).extension().unwrap_or_default();
    extensions.iter().any(|it| extension.eq_ignore_ascii_case(it))
}

fn check_size(file_name: &str, text: &str) -> Result<()> {
    if text.len() > limits::SOURCE_BYTES {
        let message = format!("the file is over the limit of {} MiB", limits::SOURCE_BYTES >> 20);
        return Err(Error::usage(message)
            .at(file_name)
            .fix("give the description, and not the data"));
    }
    Ok(())
}

/// The entries that take space.
fn entries(tokens: &[Token]) -> Result<Vec<Entry<'_>>> {
    let (mut entries, mut variable_arrays) = (Vec::new(), 0);
    for sentence in sentence::sentences(sentence::data_division(tokens)) {
        let (Sentence::Entry(tokens) | Sentence::Directive(tokens)) = sentence else { continue };
        let entry = Entry::parse(tokens)?;
        variable_arrays +=
            usize::from(entry.occurs.as_ref().is_some_and(|it| !it.depending_on.is_empty()));
        if entries.len() == limits::ITEMS || variable_arrays > limits::VARIABLE_ARRAYS {
            let (items, arrays) = (limits::ITEMS, limits::VARIABLE_ARRAYS);
            return Err(entry.place.error(
                format!(
                    "a copybook may have at most {items} items, and {arrays} with DEPENDING ON"
                ),
                "give a copybook of only the records that are wanted",
            ));
        }
        entries.extend(entry.takes_space().then_some(entry));
    }
    Ok(entries)
}
