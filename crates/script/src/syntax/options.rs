//! `OPTIONS`, each of which stands for a setting.

use afterimage_formats::sqdata::header::TAGS;
use afterimage_formats::sqdata::settings::{AVRO_NAMES, CDCOP, METADATA, PRECISION, TIMESTAMP};

use super::Parser;
use super::tree::Commands;
use crate::fault::Checked;
use crate::names::Name;

const REGISTRY: &str = "sqdata.registry";
const OPTIONS: [&str; 7] =
    ["CDCOP", "METADATA", "ISO8601", "USE", "CONFLUENT", "PSEUDO", "APPLICATION"];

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
        let (key, text) = match self.choose(&OPTIONS)? {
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
                    return Err(self.last.fault(message, "choose from 0 to 6"));
                }
                (PRECISION.key, digits.to_string())
            }
            "ISO8601" => (TIMESTAMP.key, "iso8601".to_owned()),
            "USE" => {
                self.expect("AVRO COMPATIBLE NAMES")?;
                (AVRO_NAMES.key, "true".to_owned())
            }
            "CONFLUENT" => {
                self.expect("REPOSITORY")?;
                (REGISTRY, self.path()?.text)
            }
            word => {
                let rest = if word == "PSEUDO" { "NULL = NO" } else { "ENCODING SCHEME = 1208" };
                self.expect(rest).map_err(|_| {
                    let message = format!("only {word} {rest} is supported");
                    start.to(self.span()).fault(message, "write that, or leave it out")
                })?;
                let span = start.to(self.last);
                commands.idle.push(Name { text: format!("{word} {rest}"), span });
                return Ok(());
            }
        };
        let span = start.to(self.last);
        if commands.settings.iter().any(|(earlier, _)| *earlier == key) {
            return Err(span.fault("this option is given twice", "keep one"));
        }
        commands.settings.push((key, Name { text, span }));
        Ok(())
    }

    fn name_or_text(&mut self) -> Checked<Name> {
        if self.text().starts_with('\'') { self.path() } else { self.name() }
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
