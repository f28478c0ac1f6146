//! Parses `OPTIONS`, most of which stand for settings.

use afterimage_formats::sqdata::header::TAGS;
use afterimage_formats::sqdata::settings::{AVRO_NAMES, CDCOP, METADATA, PRECISION, TIMESTAMP};

use super::Parser;
use super::tree::Commands;
use crate::diagnostic::{Checked, Span};
use crate::names::Name;
use crate::settings::CHAR_PADDING;

const REGISTRY: &str = "sqdata.registry";
const NAMESPACE: &str = "sqdata.namespace";
const OPTIONS: [&str; 12] = [
    "CDCOP",
    "METADATA",
    "ISO8601",
    "USE",
    "AVRO",
    "CONFLUENT",
    "NAMESPACE",
    "STRIP",
    "LOGICAL",
    "MAX",
    "PSEUDO",
    "APPLICATION",
];

impl Parser<'_> {
    pub(super) fn options(&mut self, commands: &mut Commands) -> Checked<()> {
        loop {
            self.option(commands)?;
            if !self.takes(",") && !OPTIONS.iter().any(|word| self.sees(word)) {
                return Ok(());
            }
        }
    }

    fn option(&mut self, commands: &mut Commands) -> Checked<()> {
        let start = self.span();
        let (key, text) = match self.choose_supported("option", &OPTIONS)? {
            "CDCOP" => {
                self.expect("(")?;
                let letters = self.list(|it| Ok(it.name_or_text()?.text))?;
                self.expect(")")?;
                (CDCOP.key, letters.join(","))
            }
            "METADATA" => {
                self.expect("(")?;
                let tags = self.list(Self::tag)?;
                self.expect(")")?;
                (METADATA.key, tags.join(","))
            }
            "ISO8601" if self.takes("PRECISION") => {
                let digits = self.whole_number()?;
                if digits > 6 {
                    let message = "a commit time has no more than 6 digits in its fraction";
                    return Err(self.last.error(message, "choose from 0 to 6"));
                }
                (PRECISION.key, digits.to_string())
            }
            "ISO8601" => (TIMESTAMP.key, "iso8601".to_owned()),
            "USE" => {
                self.expect("AVRO COMPATIBLE NAMES")?;
                (AVRO_NAMES.key, "true".to_owned())
            }
            "AVRO" => {
                self.expect("COMPATIBLE NAMES")?;
                (AVRO_NAMES.key, "true".to_owned())
            }
            "NAMESPACE" => (NAMESPACE, self.path()?.text),
            "STRIP" => {
                self.expect("TRAILING SPACES")?;
                (CHAR_PADDING.key, "trim".to_owned())
            }
            "CONFLUENT" => {
                self.expect("REPOSITORY")?;
                (REGISTRY, self.path()?.text)
            }
            word => {
                let text = self.idle_option(word, start)?;
                commands.idle.push(Name { text, span: start.to(self.last) });
                return Ok(());
            }
        };
        let span = start.to(self.last);
        if commands.settings.iter().any(|(earlier, _)| *earlier == key) {
            return Err(span.error("this option is given twice", "keep one"));
        }
        commands.settings.push((key, Name { text, span }));
        Ok(())
    }

    /// Takes the rest of an option that can change no data here, and returns its name.
    fn idle_option(&mut self, word: &str, start: Span) -> Checked<String> {
        let rest = match word {
            "LOGICAL" => "DECIMAL TYPE",
            "MAX" => "IN FLIGHT",
            "PSEUDO" => "NULL = NO",
            _ => "ENCODING SCHEME = 1208",
        };
        for part in rest.split(' ') {
            if !self.text().eq_ignore_ascii_case(part) {
                let message = format!("only {word} {rest} is supported");
                return Err(start.to(self.span()).error(message, "write that, or leave it out"));
            }
            self.advance();
        }
        if word == "MAX" {
            self.whole_number()?;
        }
        Ok(format!("{word} {rest}"))
    }

    fn name_or_text(&mut self) -> Checked<Name> {
        if self.text().starts_with('\'') { self.path() } else { self.name_as_written() }
    }

    fn tag(&mut self) -> Checked<String> {
        let names = TAGS.map(|(name, _)| name);
        let tag = names[self.name()?.among(names.into_iter(), "there is no tag named")?];
        if self.takes("AS") {
            Ok(format!("{tag} AS {}", self.name_or_text()?.text))
        } else {
            Ok(tag.to_owned())
        }
    }
}
