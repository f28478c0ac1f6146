//! Reads a cleaning rule from TOML.

use afterimage_model::TableSelection;

use super::column::PADDING;
use super::selection::{Selection, TypePattern};
use super::{Actions, CleanRule, Encoding, Trim};
use crate::diagnostic::Checked;
use crate::expression::{Pattern, Pivot, stated_type};
use crate::toml_reader::{Item, TomlReader, span};

const KEYS: [&str; 14] = [
    "table",
    "columns",
    "except",
    "types",
    "trim",
    "blank_as_null",
    "zero_as_null",
    "null_if",
    "implied_scale",
    "date_format",
    "century_pivot",
    "date_output",
    "cast",
    "on_error",
];
const TRIMS: [(&str, Trim); 4] =
    [("both", Trim::Both), ("left", Trim::Left), ("right", Trim::Right), ("none", Trim::Neither)];
const LARGEST_SCALE: u16 = 1000;
const PATTERN_FIX: &str = "write a pattern such as %d%b%y or %Y%m%d";

impl CleanRule {
    pub fn read(reader: &TomlReader, item: &Item) -> Checked<Self> {
        let entries = reader.entries_among(item, &KEYS, "[[clean]]")?;
        let text = |key| entries.get(key).map(|item| reader.text(item)).transpose();
        let switch = |key| entries.get(key).map(|item| reader.switch(item)).transpose();
        let number = |key, most| entries.get(key).map(|it| reader.number(it, most)).transpose();
        let names = |key| entries.get(key).map(|item| reader.names(item)).transpose();
        let patterns = |key| match (entries.get(key), names(key)?) {
            (Some(item), Some(names)) if names.is_empty() => {
                Err(span(item).error("this list is empty", "fill it, or leave it out"))
            }
            (_, names) => Ok(names.unwrap_or_default()),
        };
        let selection = Selection {
            tables: TableSelection::new(text("table")?.map(|name| name.text)),
            columns: patterns("columns")?,
            except: names("except")?.unwrap_or_default(),
            types: patterns("types")?.iter().map(TypePattern::parse).collect::<Checked<_>>()?,
        };

        let cast = text("cast")?.as_ref().map(stated_type).transpose()?;
        let encoding = match (number("implied_scale", LARGEST_SCALE)?, text("date_format")?) {
            (Some(_), Some(format)) => {
                let message = "this rule has both implied_scale and date_format";
                return Err(format.span.error(message, "give each a rule of its own"));
            }
            (None, Some(format)) => {
                Pattern(&format.text)
                    .check_readable()
                    .map_err(|why| format.span.error(why, PATTERN_FIX))?;
                Some(Encoding::DateFormat(format.text))
            }
            (scale, None) => scale.map(Encoding::ImpliedScale),
        };
        let date_output = text("date_output")?;
        if let Some(format) = &date_output {
            Pattern(&format.text)
                .check_writable()
                .map_err(|why| format.span.error(why, PATTERN_FIX))?;
        }
        let trim = entries.get("trim").map(|item| match reader.switch(item) {
            Ok(trims) => Ok(if trims { Trim::Both } else { Trim::Neither }),
            Err(_) => {
                let names = TRIMS.iter().map(|(name, _)| *name);
                Ok(TRIMS[reader.text(item)?.among(names, "trim cannot be")?].1)
            }
        });
        let on_error = text("on_error")?
            .map(|it| it.among(["stop", "null"].into_iter(), "on_error cannot be"));
        let actions = Actions {
            trim: trim.transpose()?,
            blank_as_null: switch("blank_as_null")?,
            zero_as_null: switch("zero_as_null")?,
            null_if: names("null_if")?
                .map(|all| all.iter().map(|it| it.text.trim_matches(PADDING).into()).collect()),
            encoding,
            pivot: number("century_pivot", Pivot::LATEST.into())?.map(|year| Pivot(year as u8)),
            date_output: date_output.map(|format| format.text),
            cast,
            nulls_failures: on_error.transpose()?.map(|choice| choice == 1),
        };
        if actions == Actions::default() {
            let fix = format!("add any of {}", KEYS[4..].join(", "));
            return Err(span(item).error("this rule does nothing", fix));
        }
        let (file, wording) = (reader.file.clone(), entries.wording);
        Ok(Self { file, span: span(item), wording, selection, actions })
    }
}
