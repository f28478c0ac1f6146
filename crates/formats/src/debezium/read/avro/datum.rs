//! Avro's binary encoding, rewritten as JSON.

use std::fmt::{Debug, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::schema::{AvroSchema, Shape};
use crate::input::limits::MAX_DEPTH;
use crate::json::push_string;

type Read<T = ()> = Result<T, &'static str>;

struct Rewriter<'a> {
    schema: &'a AvroSchema,
    rest: &'a [u8],
    out: &'a mut String,
    /// A null takes no bytes, so a short datum can stand for any amount of JSON.
    room: usize,
}

pub fn to_json(schema: &AvroSchema, datum: &[u8], out: &mut String, room: usize) -> Read {
    let mut rewriter = Rewriter { schema, rest: datum, out, room };
    rewriter.value(schema.root, MAX_DEPTH)?;
    if rewriter.rest.is_empty() { Ok(()) } else { Err("it is longer") }
}

impl<'a> Rewriter<'a> {
    fn value(&mut self, node: usize, depth: usize) -> Read {
        let depth = depth.checked_sub(1).ok_or("it is nested too deeply")?;
        if self.out.len() > self.room {
            return Err("its values take more than twice --max-message-bytes as text");
        }
        match self.schema.shape(node) {
            Shape::Null => self.out.push_str("null"),
            Shape::Boolean => match self.array()? {
                [0] => self.out.push_str("false"),
                [1] => self.out.push_str("true"),
                _ => return Err("a boolean is neither 0 nor 1"),
            },
            Shape::Int | Shape::Long => {
                let number = self.long()?;
                self.out.push_str(itoa::Buffer::new().format(number));
            }
            Shape::Float => {
                let number = f32::from_le_bytes(self.array()?);
                self.float(number, number.into());
            }
            Shape::Double => {
                let number = f64::from_le_bytes(self.array()?);
                self.float(number, number);
            }
            Shape::Bytes => self.length().and_then(|length| self.bytes(length))?,
            Shape::Fixed(length) => self.bytes(*length)?,
            Shape::String => self.string()?,
            Shape::Enum(symbols) => {
                let symbol = symbols.get(self.length()?).ok_or("an enum has no such symbol")?;
                push_string(self.out, symbol);
            }
            Shape::Union(branches) => {
                let branch = branches.get(self.length()?).ok_or("a union has no such branch")?;
                self.value(*branch, depth)?;
            }
            Shape::Array(item) => self.blocks(['[', ']'], |it| it.value(*item, depth))?,
            Shape::Pairs(entry) => self.blocks(['[', ']'], |it| it.record(*entry, false, depth))?,
            Shape::Map(value) => self.blocks(['{', '}'], |it| {
                it.string()?;
                it.out.push(':');
                it.value(*value, depth)
            })?,
            Shape::Record(_) => self.record(node, true, depth)?,
        }
        Ok(())
    }

    /// As an object, or with no names as an array.
    fn record(&mut self, node: usize, has_names: bool, depth: usize) -> Read {
        let Shape::Record(fields) = self.schema.shape(node) else { return Err("it is no record") };
        self.out.push(if has_names { '{' } else { '[' });
        for (index, field) in fields.iter().enumerate() {
            self.out.push_str(if index > 0 { "," } else { "" });
            self.out.push_str(if has_names { &field.label } else { "" });
            self.value(field.node, depth)?;
        }
        self.out.push(if has_names { '}' } else { ']' });
        Ok(())
    }

    /// Each block starts with its number of items. A negative one is followed by its size in bytes.
    fn blocks(
        &mut self,
        [open, close]: [char; 2],
        mut item: impl FnMut(&mut Self) -> Read,
    ) -> Read {
        self.out.push(open);
        let start = self.out.len();
        loop {
            let count = self.long()?;
            if count == 0 {
                self.out.push(close);
                return Ok(());
            } else if count < 0 {
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                self.out.push_str(if self.out.len() > start { "," } else { "" });
                item(self)?;
            }
        }
    }

    fn float(&mut self, number: impl Debug, wide: f64) {
        match wide {
            f64::INFINITY => self.out.push_str("\"Infinity\""),
            f64::NEG_INFINITY => self.out.push_str("\"-Infinity\""),
            _ if wide.is_nan() => self.out.push_str("\"NaN\""),
            _ => _ = write!(self.out, "{number:?}"),
        }
    }

    fn bytes(&mut self, length: usize) -> Read {
        let bytes = self.take(length)?;
        self.out.push('"');
        BASE64_STANDARD.encode_string(bytes, self.out);
        self.out.push('"');
        Ok(())
    }

    fn string(&mut self) -> Read {
        let length = self.length()?;
        let text = str::from_utf8(self.take(length)?).map_err(|_| "a string is not UTF-8")?;
        push_string(self.out, text);
        Ok(())
    }

    fn length(&mut self) -> Read<usize> {
        self.long()?.try_into().map_err(|_| "a length is negative")
    }

    /// Seven bits to a byte, from the lowest, with the sign as the first bit.
    fn long(&mut self) -> Read<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            zigzag |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        Err("a number is too long")
    }

    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or("it is cut short")?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn take(&mut self, length: usize) -> Read<&'a [u8]> {
        self.rest.split_off(..length).ok_or("it is cut short")
    }
}
