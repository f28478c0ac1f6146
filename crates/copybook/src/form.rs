//! Tells fixed-form source from free-form source.
//!
//! A compiler is told the form, but a copybook seldom states it, and one that has been through an
//! editor keeps to neither. So the file is read with each choice of margins, and the reading that
//! is good COBOL is taken. If two are, and they differ, the file is refused: a `COMP-3` in column
//! 73 may be a remark or the field's usage, and a guess would shift every later field.

use std::rc::Rc;

use afterimage_model::{Error, Result};

use crate::entry::Entry;
use crate::sentence::{Sentence, data_division, sentences};
use crate::source::SourceFile;
use crate::token::{Margins, RIGHT_MARGIN, Token, join, tokenize};

const FORMS: [Margins; 4] =
    [Margins::FIXED, Margins::VARIABLE, Margins::FREE, Margins { left: false, right: true }];

struct Reading {
    tokens: Vec<Token>,
    /// The words of the sentences that bear on the layout.
    words: Vec<Token>,
    good_sentences: usize,
    is_faultless: bool,
}

pub fn read_tokens(file: &Rc<SourceFile>) -> Result<Vec<Token>> {
    let mut best = Reading::new(file, FORMS[0]);
    for margins in &FORMS[1..] {
        let other = Reading::new(file, *margins);
        if best.is_faultless && other.is_faultless {
            best.check_agrees_with(&other)?;
        } else if other.rank() > best.rank() {
            best = other;
        }
    }
    Ok(best.tokens)
}

/// Whether some reading of the file has an entry with a level number and a picture.
pub fn has_field(file: &Rc<SourceFile>) -> bool {
    FORMS.iter().any(|&margins| {
        sentences(&join(tokenize(file, margins))).any(|sentence| match sentence {
            Sentence::Entry(tokens) => Entry::parse(tokens).is_ok_and(|it| it.picture.is_some()),
            _ => false,
        })
    })
}

impl Reading {
    fn new(file: &Rc<SourceFile>, margins: Margins) -> Self {
        let tokens = tokenize(file, margins);
        let (mut words, mut good_sentences, mut is_faultless) = (Vec::new(), 0, true);
        for sentence in sentences(data_division(&join(tokens.iter().cloned()))) {
            match sentence {
                Sentence::Entry(tokens) => match Entry::parse(tokens) {
                    Ok(entry) if entry.takes_space() => words.extend_from_slice(tokens),
                    Ok(_) => {}
                    Err(_) => {
                        is_faultless = false;
                        continue;
                    }
                },
                Sentence::Directive(tokens) => words.extend_from_slice(tokens),
                Sentence::Heading => {}
            }
            good_sentences += 1;
        }
        Self { tokens, words, good_sentences, is_faultless: is_faultless && good_sentences > 0 }
    }

    fn rank(&self) -> (bool, usize) {
        (self.is_faultless, self.good_sentences)
    }

    fn check_agrees_with(&self, other: &Self) -> Result<()> {
        let pairs = self.words.iter().zip(&other.words);
        let same = pairs.take_while(|(ours, theirs)| ours.text == theirs.text).count();
        let differing = [self, other].into_iter().filter_map(|reading| reading.words.get(same));
        let first = differing.min_by_key(|token| (token.place.line, token.place.column));
        first.map_or(Ok(()), |token| Err(ambiguity(token)))
    }
}

fn ambiguity(token: &Token) -> Error {
    let margin = match token.place.column + token.place.width > RIGHT_MARGIN {
        true => "ignores what is past column 72",
        false => "ignores columns 1 to 6",
    };
    token.place.error(
        format!(
            "this line has one meaning in free form, and another in fixed form, which {margin}"
        ),
        "start the file with the line >>SOURCE FORMAT FIXED or >>SOURCE FORMAT FREE",
    )
}
