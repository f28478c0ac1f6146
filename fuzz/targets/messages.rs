//! Messages in every format, and schema files. The first byte says what follows the second:
//!
//! - `m`: messages, as a broker brings them.
//! - `r`: the Avro schema that a registry has for every id, and messages.
//! - `s`: a schema file, and a file of messages.
//! - `v`: one value, for every type.
//! - Any other: a file of messages.
//!
//! Each bit of the second byte makes one choice.

#![no_main]

use std::sync::{Arc, LazyLock};

use afterimage_formats::{SETTINGS, Schemas, decoder, framers};
use afterimage_fuzz::{check, cut, limit_memory, pieces};
use afterimage_model::message::{Decoder, Message, Registration, SchemaRegistry};
use afterimage_model::{Digits, Error, Result, Type};
use afterimage_settings::Settings;

const TYPED: u8 = 1;
const SMALL_BLOCKS: u8 = 2;
const CHOICES: [(u8, &str, &str); 4] = [
    (4, "key", "t=id"),
    (8, "debezium.read_decimals", "base64"),
    (8, "debezium.read_bytes", "hex"),
    (16, "max_message_bytes", "300"),
];
/// Chosen by the three highest bits, so that a reader also gets what it would not recognise.
const FORMATS: [&str; 5] = ["connx", "debezium", "sqdata-avro", "sqdata-json", "unisys"];

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    let mut schemas = Schemas::default();
    schemas.add("tables.sql", include_bytes!("tables.sql")).expect("a sound schema");
    schemas
});

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = run(input);
});

fn run(input: &[u8]) -> Result<()> {
    let [mode, choices, input @ ..] = input else { return Ok(()) };
    let chosen = CHOICES.iter().filter(|(bit, ..)| choices & bit != 0);
    let format = FORMATS.get(usize::from(choices >> 5).wrapping_sub(3));
    let pairs = chosen.map(|it| (it.1, it.2)).chain(format.map(|name| ("from_format", *name)));
    let settings = Settings::from_pairs(SETTINGS, &Vec::from_iter(pairs)).expect("sound settings");
    let mut schemas = if choices & TYPED != 0 { SCHEMAS.clone() } else { Schemas::default() };
    let block_bytes = if choices & SMALL_BLOCKS != 0 { 61 } else { usize::MAX };
    let (first, rest) = cut(input);
    match mode {
        b'm' => read_messages(input, &settings, &schemas),
        b'r' => {
            schemas.registry = Some(Arc::new(OneSchema(String::from_utf8_lossy(first).into())));
            read_messages(rest.unwrap_or_default(), &settings, &schemas)
        }
        b's' => {
            schemas.add("schema", first)?;
            read_file(rest.unwrap_or_default(), block_bytes, &settings, &schemas)
        }
        b'v' => {
            spell(&String::from_utf8_lossy(input), choices % 10);
            Ok(())
        }
        _ => read_file(input, block_bytes, &settings, &schemas),
    }
}

fn read_messages(input: &[u8], settings: &Settings, schemas: &Schemas) -> Result<()> {
    let mut decoder = decoder(settings, schemas)?;
    pieces(input).try_for_each(|body| decode(&mut decoder, body.into()))
}

fn read_file(file: &[u8], block: usize, settings: &Settings, schemas: &Schemas) -> Result<()> {
    let (mut framer, mut decoder) = (framers(settings, schemas)(), decoder(settings, schemas)?);
    let mut text = Vec::new();
    for block in file.chunks(block).chain([&[][..]]) {
        framer.append(block, &mut text)?;
        while let Some(found) = framer.find(&text, block.is_empty())? {
            if let Ok(message) = framer.open(&text[found.clone()]) {
                decode(&mut decoder, message)?;
            }
            text.drain(..found.end);
        }
    }
    Ok(())
}

/// Goes on after a bad message, as a pipeline that parks it does.
fn decode(decoder: &mut Box<dyn Decoder>, message: Message) -> Result<()> {
    let mut events = Vec::new();
    match decoder.part(message).and_then(|_| decoder.decode(message, &mut events)) {
        Ok(()) => events.iter().for_each(check),
        Err(error) => *decoder = decoder.successor().ok_or(error)??,
    }
    Ok(())
}

/// A value has one spelling, so spelling it again must change nothing.
fn spell(text: &str, digits: u8) {
    let decimal = Type::Decimal(Some(Digits { precision: 12, scale: digits.into() }));
    let numbers = [Type::SmallInt, Type::BigInt, Type::Real, Type::Double, Type::Decimal(None)];
    let times = [Type::Time, Type::Timestamp, Type::TimestampTz].map(|ty| ty(digits));
    let others = [decimal, Type::Boolean, Type::Char(3), Type::Binary, Type::Uuid, Type::Date];
    for ty in numbers.into_iter().chain(times).chain(others) {
        if let Ok(spelled) = ty.canonical(text) {
            assert_eq!(ty.canonical(&spelled).as_ref(), Ok(&spelled), "{text:?} as {ty}");
        }
    }
}

#[derive(Debug)]
struct OneSchema(String);

impl SchemaRegistry for OneSchema {
    fn schema(&self, _id: u32) -> Result<String> {
        Ok(self.0.clone())
    }

    fn latest(&self, _subject: &str) -> Result<Option<String>> {
        Ok(Some(self.0.clone()))
    }

    fn register(&self, _subject: &str, _schema: &str) -> Result<Registration> {
        Err(Error::new("a reader registers nothing"))
    }
}
