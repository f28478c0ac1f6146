//! Refuses a file that is not what the settings describe, and names the likely cause.
//!
//! Text fields take any bytes, so a file that is read in the wrong way may give rows and no error.
//! Each test here looks at the file's start for firm signs of another reading. Nothing is ever read
//! that way unasked: the error names the setting.

use std::io::Read;
use std::sync::Arc;

use afterimage_copybook::{Class, Content, Item, Number, Usage};
use afterimage_model::extract::Reading;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::extract::Body;
use super::record::{Context, RecordReader};
use super::text_file;
use crate::cobol::layout::Layouts;
use crate::cobol::records::{RecordFormat, RecordStream, WORD_BYTES};
use crate::cobol::settings::{
    CODE_PAGE, DIAGNOSE, RDW_IN_COPYBOOK, RECORD_LENGTH, RECORDS, Rdw, Records, SKIP_END,
    SKIP_START,
};

/// It holds at least four of the longest records that an RDW can describe.
const SAMPLE_BYTES: u64 = 300 * 1024;
/// Of each record, to tell its character set.
const EXAMINED_BYTES: usize = 4096;
/// So many descriptor words in a row are no accident.
const CONVINCING_RECORDS: u64 = 4;
const CONVINCING_CHARACTERS: usize = 4;

pub struct Diagnosis<'a> {
    body: &'a Body<'a>,
    layouts: &'a Arc<Layouts>,
    format: RecordFormat,
    sample: Vec<u8>,
    /// For each byte of a record, whether it is a character in every layout that is read.
    is_display: Vec<bool>,
    has_binary_fields: bool,
}

impl<'a> Diagnosis<'a> {
    pub fn new(body: &'a Body, layouts: &'a Arc<Layouts>, format: RecordFormat) -> Result<Self> {
        let sample = body.bytes(0, SAMPLE_BYTES)?;
        let mut is_display = vec![true; layouts.longest().min(EXAMINED_BYTES)];
        for &record in &layouts.possible {
            mark_binary(
                &layouts.plan.records[record].root.item,
                &mut is_display[layouts.name_length..],
            );
        }
        let has_binary_fields = is_display.contains(&false);
        Ok(Self { body, layouts, format, sample, is_display, has_binary_fields })
    }

    /// With `cobol.diagnose` off, it refuses only a file that cannot be cut into whole records.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        let misfit = self.check_length().err();
        if !settings.switch(&DIAGNOSE) || self.sample.is_empty() {
            return misfit.map_or(Ok(()), Err);
        }
        let is_plain_text = !self.format.is_ebcdic && !self.has_binary_fields;
        let cause = (self.other_descriptors(misfit.is_some()))
            .or_else(|| self.two_byte_lengths(misfit.is_some()))
            .or_else(|| self.other_character_set())
            .or_else(|| text_file::unicode(&self.sample, is_plain_text))
            .or_else(|| text_file::bare_carriage_returns(&self.sample, self.format))
            .or_else(|| self.line_ends(misfit.is_some()))
            .or_else(|| self.unpadded(misfit.is_some()))
            .or_else(|| self.no_descriptors())
            .or_else(|| self.described_rdw())
            .or_else(|| self.longer_record().filter(|_| !settings.is_given(&RECORD_LENGTH)));
        let fix =
            cause.as_ref().and_then(Error::remedy).map(ToString::to_string).unwrap_or_default();
        match (cause, misfit) {
            (Some(cause), None) => {
                Err(cause.fix(format!("{fix}; {}=false reads it as it is", DIAGNOSE.key)))
            }
            (Some(cause), Some(misfit)) => {
                Err(Error::new(format!("{}; {}", misfit.message(), cause.message())).fix(fix))
            }
            (None, misfit) => misfit.map_or(Ok(()), Err),
        }
    }

    /// A file of variable records is walked to its end for this, so that one which is cut short is
    /// refused whole.
    fn check_length(&self) -> Result<()> {
        if self.format.has_descriptors() {
            let mut stream =
                RecordStream::new(self.body.open()?, self.body.range.clone(), self.format);
            while stream.next_record()?.is_some() {}
        }
        let (length, record) = (self.body.length(), self.format.length as u64);
        let (whole, rest) = (length / record, length % record);
        if self.format.kind != Records::Fixed || rest == 0 {
            return Ok(());
        }
        let misfit = format!(
            "its length does not fit the copybook: {length} bytes are {whole} records of {record} \
             bytes, and {rest} more"
        );
        if rest < 4
            && let Some(ending) = text_file::ending(&self.body.bytes(length - rest, rest)?)
        {
            return Err(Error::new(format!("{misfit}, which is {ending}"))
                .fix(format!("leave that out with {}={rest}", SKIP_END.key)));
        }
        let near = (1..=record.min(64)).flat_map(|it| [record + it, record - it]);
        let fitting = near.filter(|&it| 2 * it > record && length.is_multiple_of(it)).take(3);
        let fitting = Vec::from_iter(fitting.map(|it| it.to_string())).join(" or ");
        let hint = if fitting.is_empty() { fitting } else { format!(" ({fitting} would fit)") };
        Err(Error::new(misfit).fix(format!(
            "transfer it again if it is cut short; or set {} if its records have another length{hint}, \
             or {} and {} for a header and a trailer",
            RECORD_LENGTH.key, SKIP_START.key, SKIP_END.key
        )))
    }

    fn sample_as(&self, format: RecordFormat) -> RecordStream<impl Read> {
        RecordStream::new(&self.sample[..], 0..self.sample.len() as u64, format)
    }

    fn is_whole(&self) -> bool {
        self.sample.len() as u64 == self.body.length()
    }

    /// Whether the sample starts with a chain of this format's descriptor words, which either is long
    /// or ends just where the file does.
    fn has_descriptors(&self, format: RecordFormat) -> bool {
        let mut stream = self.sample_as(format);
        loop {
            match stream.next_record() {
                Ok(Some([_, ..])) => {}
                Ok(None) if self.is_whole() => return true,
                Ok(Some([])) => return false,
                // The last record may run past the sample, or a trailer may follow it.
                Ok(None) | Err(_) => {
                    let rest = self.sample.len() as u64 - stream.offset();
                    return stream.number > CONVINCING_RECORDS
                        && rest <= u16::MAX.into()
                        && rest < stream.offset();
                }
            }
        }
    }

    fn other_descriptors(&self, has_misfit: bool) -> Option<Error> {
        // A BDW passes for the RDW of one long record, so blocks are looked for first.
        let kinds = [Records::Blocked, Records::Variable].into_iter();
        let conventions = [self.format.rdw].into_iter().chain(Rdw::ALL);
        let mut formats = kinds.flat_map(|kind| {
            conventions.clone().map(move |rdw| RecordFormat { kind, rdw, ..self.format })
        });
        let seeming =
            formats.find(|&it| self.has_descriptors(it)).filter(|it| *it != self.format)?;
        let is_as_good = self.format.has_descriptors() && !has_misfit;
        if is_as_good && (seeming.kind, self.format.kind) != (Records::Blocked, Records::Variable) {
            return None;
        }
        let looks = match seeming.kind {
            Records::Blocked => "each block starts with a BDW, and each record with an RDW",
            _ if self.format.kind == Records::Variable => "its RDWs are of another kind",
            _ if self.format.kind == Records::Blocked => "it has RDWs and no BDWs",
            _ => "each record starts with an RDW",
        };
        Some(
            Error::new(format!("it looks as if {looks}"))
                .fix(format!("set {}", seeming.settings())),
        )
    }

    fn no_descriptors(&self) -> Option<Error> {
        let is_wrong =
            self.format.has_descriptors() && self.sample_as(self.format).next_record().is_err();
        let first_word = self.sample.first_chunk().filter(|_| is_wrong)?;
        if self
            .format
            .rdw
            .read_record_word(*first_word)
            .is_some_and(|it| it.0 <= self.format.length)
        {
            return None;
        }
        let other = match self.body.length().is_multiple_of(self.format.length as u64) {
            true => format!("set {}=fixed, which fits its length", RECORDS.key),
            false => {
                format!("set {} if it has a header, or {}=unpadded", SKIP_START.key, RECORDS.key)
            }
        };
        Some(Error::new("it looks as if it has no RDWs").fix(format!(
            "{other}; or transfer it again with them, since FTP drops them without SITE RDW"
        )))
    }

    /// Whether the sample is a chain of records that each start with their length in two bytes.
    fn two_byte_lengths(&self, has_misfit: bool) -> Option<Error> {
        let is_chain = |uncounted: usize| {
            let (mut offset, mut count, mut is_fixed) = (0, 0, true);
            while let Some(&[high, low]) = self.sample.get(offset..offset + 2) {
                let stride = usize::from(u16::from_be_bytes([high, low])) + uncounted;
                if !(WORD_BYTES + 1..=self.format.length + 2).contains(&stride) {
                    return false;
                }
                is_fixed &= stride == self.format.length;
                (offset, count) = (offset + stride, count + 1);
            }
            let ends_well = offset == self.sample.len() || !self.is_whole();
            count > CONVINCING_RECORDS && ends_well && !is_fixed
        };
        let is_open = self.format.kind == Records::Fixed || has_misfit;
        (is_open && (is_chain(0) || is_chain(2))).then(|| {
            Error::new("it looks as if each record starts with its length in two bytes").fix(format!(
                "have the copybook start with those, as in 05 FILLER PIC X(2), and set {}=unpadded",
                RECORDS.key
            ))
        })
    }

    /// Whether the copybook starts with a binary halfword, and fits the records only with their RDWs.
    fn described_rdw(&self) -> Option<Error> {
        let root = &self.layouts.plan.records[*self.layouts.possible.first()?].root.item;
        let first = std::iter::successors(Some(root), |it| it.members().first()).last()?;
        let fits = |format| self.try_reading(format).is_some_and(|it| it.has_exact_record);
        let is_described = self.format.has_descriptors()
            && first.length == 2
            && self.is_display.starts_with(&[false; 2])
            && !fits(self.format)
            && fits(RecordFormat { described_bytes: WORD_BYTES, ..self.format });
        is_described.then(|| {
            Error::new("it looks as if the copybook's first four bytes describe the RDW")
                .fix(format!("set {}=true", RDW_IN_COPYBOOK.key))
        })
    }

    /// The records of a fixed file are all as long as its longest layout, whether that is read or not.
    /// But a copybook may also describe the records of other files, so only the user can say.
    fn longer_record(&self) -> Option<Error> {
        let Layouts { plan, possible, name_length, .. } = &**self.layouts;
        let is_beside = |item: &&Item| {
            possible.iter().any(|&it| plan.records[it].root.item.file() == item.file())
        };
        let items = plan.records.iter().map(|it| &it.root.item).filter(is_beside);
        let longest = items.max_by_key(|it| it.extent())?;
        let (read, length) = (self.format.length, name_length + longest.extent());
        let may_be = self.format.kind == Records::Fixed
            && length > read
            && self.body.length().is_multiple_of(length as u64);
        may_be.then(|| {
            let name = longest.name.as_deref().unwrap_or_default();
            Error::new(format!(
                "its records may have the {length} bytes of {name}, though the layout that is read \
                 has {read}"
            ))
            .fix(format!("set {} to the data set's LRECL", RECORD_LENGTH.key))
        })
    }

    fn other_character_set(&self) -> Option<Error> {
        let is_ascii = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b' ';
        let is_ebcdic = |byte: &&u8| match (**byte >> 4, **byte & 15) {
            (0x4 | 0xF, 0) => true,
            (0x8..=0xA | 0xC..=0xF, low) => (1..=9).contains(&low),
            _ => false,
        };
        let characters = self.characters();
        let ascii = characters.iter().filter(is_ascii).count();
        let ebcdic = characters.iter().filter(is_ebcdic).count();
        let outweighs = |one: usize, other: usize| {
            one >= CONVINCING_CHARACTERS && one > 8 * other && 2 * one > characters.len()
        };
        let page = &self.layouts.platform.code_page.name;
        if !self.format.is_ebcdic {
            return outweighs(ebcdic, ascii).then(|| {
                Error::new(format!("it looks like EBCDIC, and is read as {page}"))
                    .fix(format!("set {} to its code page, such as 037", CODE_PAGE.key))
            });
        }
        // Letters of ASCII are accented ones and punctuation in EBCDIC, so they alone prove nothing.
        let is_certain =
            characters.iter().any(|it| it.is_ascii_digit() || *it == b' ') || ascii > 32;
        if !outweighs(ascii, ebcdic) || !is_certain {
            return None;
        }
        let mut ascii = format!("set {}=ascii", CODE_PAGE.key);
        if self.sample.ends_with(b"\n") || (!self.has_binary_fields && self.sample.contains(&b'\n'))
        {
            ascii += &format!(" and {}=lines", RECORDS.key);
        }
        let fix = match self.has_binary_fields {
            true => format!(
                "transfer it again in binary, since a transfer as text ruins packed and binary \
                 fields; or, if it was made in ASCII, {ascii}"
            ),
            false => format!("{ascii}, or transfer it again in binary"),
        };
        let looks = "it looks like ASCII, as if it was transferred as text";
        Some(Error::new(format!("{looks}, and is read in code page {page}")).fix(fix))
    }

    /// The sample's bytes that should be characters, without low-values.
    fn characters(&self) -> Vec<u8> {
        let (mut characters, mut is_cut) = (Vec::new(), false);
        let mut add = |record: &[u8]| {
            let bytes =
                record.iter().zip(&self.is_display).filter(|(byte, is)| **is && **byte != 0);
            characters.extend(bytes.map(|(byte, _)| *byte));
        };
        if self.format.has_descriptors() {
            let mut stream = self.sample_as(self.format);
            while let Ok(Some(record)) = stream.next_record() {
                add(record);
                is_cut = true;
            }
        }
        if !is_cut {
            self.sample.chunks(self.format.length).for_each(add);
        }
        characters
    }

    fn line_ends(&self, has_misfit: bool) -> Option<Error> {
        let (length, ends) = (self.format.length, self.format.line_ends());
        let is_end = |byte: &u8| ends.contains(byte);
        let ends_each = |stride: usize, is_end: &dyn Fn(&u8) -> bool| {
            let mut records = self.sample.chunks_exact(stride).peekable();
            records.peek().is_some() && records.all(|it| it.last().is_some_and(is_end))
        };
        // A copybook may describe the line end itself.
        if self.format.kind == Records::Lines || (!has_misfit && ends_each(length, &is_end)) {
            return None;
        }
        let is_convincing = has_misfit || self.sample.len() > CONVINCING_RECORDS as usize * length;
        let follows_each =
            |is_end| is_convincing && [1, 2].iter().any(|it| ends_each(length + it, is_end));
        let is_text = !self.has_binary_fields
            && (has_misfit || !self.format.has_descriptors())
            && self.sample.iter().any(is_end)
            && (has_misfit || !self.is_whole() || self.sample.last().is_some_and(is_end))
            && !self.sample.contains(&0)
            && self.sample.split(is_end).all(|line| line.len() <= length + 1);
        let looks = "it looks as if it was transferred as text, with a line end after each record";
        if is_text || follows_each(&is_end) {
            let fix = format!("set {}=lines, or transfer it again in binary", RECORDS.key);
            return Some(Error::new(looks).fix(fix));
        }
        follows_each(&|&byte| byte == b'\n').then(|| {
            let fix =
                format!("transfer it again in binary, or have {} count them", RECORD_LENGTH.key);
            Error::new(looks).fix(fix)
        })
    }

    /// Whether every record is valid if each starts where the last one's fields end, while reading them
    /// as fixed ones would leave data out.
    fn unpadded(&self, has_misfit: bool) -> Option<Error> {
        let format = RecordFormat { kind: Records::Unpadded, ..self.format };
        let is_other = self.format.kind == Records::Fixed
            && self.layouts.longest() == format.length
            && self
                .try_reading(format)
                .is_some_and(|it| it.has_short_record && !it.has_blank_record)
            && (has_misfit || self.try_reading(self.format).is_none_or(|it| it.leaves_data));
        is_other.then(|| {
            Error::new("it looks as if each record ends with its last field, with no padding")
                .fix(format!("set {}", format.settings()))
        })
    }

    /// `None` if a record of the sample is invalid when it is read so.
    fn try_reading(&self, format: RecordFormat) -> Option<Trial> {
        let mut reader = RecordReader::new(self.layouts, format.length, None, None).ok()?;
        let (mut stream, mut rows, mut trial) =
            (self.sample_as(format), Vec::new(), Trial::default());
        let room = (2 * WORD_BYTES + format.length) as u64;
        while self.is_whole() || stream.offset() + room <= self.sample.len() as u64 {
            let context = Context { number: Some(stream.number + 1), keys: None };
            let reading = reader.read_next(&mut stream, context, &mut rows);
            let has_replaced = reader.tally.discard();
            if reading.ok().filter(|_| !has_replaced)? == Reading::End {
                break;
            }
            let end = reader.end.unwrap_or(format.length);
            let rest = stream.record().get(end..).unwrap_or_default();
            trial.has_exact_record |= reader.end == Some(stream.record().len());
            trial.has_short_record |= end < format.length;
            trial.leaves_data |= !self.layouts.platform.code_page.is_blank(rest);
            trial.has_blank_record |= self.layouts.platform.code_page.is_blank(stream.record());
            rows.clear();
        }
        Some(trial)
    }
}

#[derive(Default)]
struct Trial {
    /// One ends just where its last field does.
    has_exact_record: bool,
    /// One ends before the longest does.
    has_short_record: bool,
    /// One holds only spaces and low-values.
    has_blank_record: bool,
    /// One has more than blanks after its last field.
    leaves_data: bool,
}

fn mark_binary(item: &Item, is_display: &mut [bool]) {
    match &item.content {
        Content::Field(field) => match field.class {
            Class::Text
            | Class::Edited { .. }
            | Class::Number(Number { usage: Usage::Display, .. }) => {}
            _ => {
                is_display.iter_mut().skip(item.offset).take(item.length).for_each(|it| *it = false)
            }
        },
        Content::Group(members) => members.iter().for_each(|it| mark_binary(it, is_display)),
    }
    let end = is_display.len().min(item.offset + item.extent());
    for offset in item.offset + item.length..end {
        is_display[offset] &= is_display[offset - item.length];
    }
}
