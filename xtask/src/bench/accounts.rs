//! Records of `testbed/peers/ACCOUNT.cpy`, each with the line of CSV that it must become.

use std::fmt::Write;

pub const RECORD_BYTES: usize = 250;

const LAST_NAMES: &[&str] = &["ANDERSON", "LI", "O'BRIEN", "GARCIA-LOPEZ", "NOWAK", "VAN DER BERG"];
const FIRST_NAMES: &[&str] = &["MARIA", "JOHN", "WEI", "OLUWASEUN", "ANNA", "JEAN-PIERRE", "TOM"];
const CITIES: &[&str] = &["SPRINGFIELD", "PORTLAND", "SALT LAKE CITY", "RENO", "ALBUQUERQUE"];
/// The last one needs quotes.
const STREETS: &[&str] =
    &["MAIN ST", "OAK AVENUE", "HARBOR DRIVE", "ELM ST", "STATION ROAD", "PARK LANE, APT 4"];

/// It is filled in the order of the copybook.
#[derive(Default)]
pub struct Account {
    pub record: Vec<u8>,
    /// With a comma after each field, the last too.
    line: String,
}

impl Account {
    pub fn new(number: u64) -> Self {
        let mut seed = number;
        let mut below = |limit: u64| {
            // Knuth's linear congruential generator.
            seed = seed
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            ((seed >> 24) % limit) as i64
        };
        let mut one_of = |words: &[&'static str]| words[below(words.len() as u64) as usize];
        let [last, first, street, city] =
            [LAST_NAMES, FIRST_NAMES, STREETS, CITIES].map(&mut one_of);
        let [kind, status] = [&["CHK", "SAV", "LON"], &["A", "A", "C"]].map(|it| one_of(it));

        let mut account = Self::default();
        account.zoned(number as i64, 10, 0, Sign::None);
        account.binary(below(999_999_999), 4);
        account.binary(below(9_999), 2);
        account.text(kind, 3);
        account.text(status, 1);
        account.text(last, 30);
        account.text(first, 20);
        account.text(&format!("{} {street}", 1 + below(9_999)), 40);
        account.text(city, 25);
        account.text(&format!("{:05}-{:04}", below(99_999), below(9_999)), 10);
        account.text(&format!("{first}{number}@EXAMPLE.COM"), 50);
        account.text("USD", 3);
        account.packed(below(10_000_000_000) - 1_000_000_000, 15, 2);
        account.packed(below(500) * 10_000, 11, 2);
        account.packed(below(2_500_000), 7, 5);
        account.zoned(below(2_000_000) - 1_000_000, 11, 2, Sign::Overpunched);
        let mut date = || (1990 + below(35)) * 10_000 + (1 + below(12)) * 100 + 1 + below(28);
        account.zoned(date(), 8, 0, Sign::None);
        account.packed(date(), 9, 0);
        account.binary(below(50_000), 4);
        account.text("BR", 2);
        account.record.resize(RECORD_BYTES, ebcdic(b' '));
        account
    }

    pub fn csv_line(&self) -> &str {
        self.line.trim_end_matches(',')
    }

    fn text(&mut self, text: &str, length: usize) {
        let padded = format!("{text:length$}");
        self.record.extend(padded.bytes().map(ebcdic));
        let quote = if text.contains(',') { "\"" } else { "" };
        self.line.extend([quote, &padded, quote, ","]);
    }

    fn zoned(&mut self, value: i64, digits: usize, scale: u32, sign: Sign) {
        self.record.extend(format!("{:0digits$}", value.abs()).bytes().map(ebcdic));
        if let (Sign::Overpunched, Some(last)) = (sign, self.record.last_mut()) {
            *last = sign_nibble(value) << 4 | *last & 0x0F;
        }
        self.number(value, scale);
    }

    /// `digits` is odd, so that the sign completes the last byte.
    fn packed(&mut self, value: i64, digits: usize, scale: u32) {
        let mut nibbles =
            Vec::from_iter(format!("{:0digits$}", value.abs()).bytes().map(|it| it - b'0'));
        nibbles.push(sign_nibble(value));
        self.record.extend(nibbles.chunks(2).map(|pair| pair[0] << 4 | pair[1]));
        self.number(value, scale);
    }

    fn binary(&mut self, value: i64, length: usize) {
        self.record.extend(&value.to_be_bytes()[size_of::<i64>() - length..]);
        self.number(value, 0);
    }

    fn number(&mut self, value: i64, scale: u32) {
        let (sign, unit, places) =
            (if value < 0 { "-" } else { "" }, 10_i64.pow(scale), scale as usize);
        let (whole, fraction) = (value.abs() / unit, value.abs() % unit);
        let written = match scale {
            0 => write!(self.line, "{value},"),
            _ => write!(self.line, "{sign}{whole}.{fraction:0places$},"),
        };
        written.expect("a string takes any text");
    }
}

enum Sign {
    None,
    Overpunched,
}

fn sign_nibble(value: i64) -> u8 {
    if value < 0 { 0xD } else { 0xC }
}

/// Code page 037, for the characters that these records have.
fn ebcdic(ascii: u8) -> u8 {
    match ascii {
        b'0'..=b'9' => 0xF0 + (ascii - b'0'),
        b'A'..=b'I' => 0xC1 + (ascii - b'A'),
        b'J'..=b'R' => 0xD1 + (ascii - b'J'),
        b'S'..=b'Z' => 0xE2 + (ascii - b'S'),
        b' ' => 0x40,
        b'.' => 0x4B,
        b'-' => 0x60,
        b',' => 0x6B,
        b'@' => 0x7C,
        b'\'' => 0x7D,
        _ => unreachable!("no record has {:?}", char::from(ascii)),
    }
}
