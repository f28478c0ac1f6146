//! Seeded random records. Nothing here knows how long a field is: GnuCOBOL says that.
//!
//! GnuCOBOL departs from IBM's manual in a few cases, which are not generated. The `copybook` crate
//! tests those instead.
//!
//! - `SYNC` aligns an 8-byte binary field on 8 bytes, and not on 4.
//! - A group that starts with a `SYNC` field includes the slack bytes before it.
//! - An occurrence is padded before its last item, and not after it, and not at all if it has a group.
//! - A `COMP-5` field of one or two digits has one byte, and not two.
//! - A group's `SIGN SEPARATE` lengthens an edited field.
//!
//! Version 3.1 also stores the digits of a packed field with `P` partly outside it, so only the place
//! of such a field is compared.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SIGNS: &[&str] = &[
    "",
    "",
    "SIGN LEADING",
    "SIGN IS TRAILING",
    "LEADING SEPARATE",
    "SIGN TRAILING SEPARATE CHARACTER",
];
const PACKED: &[&str] = &["COMP-3", "USAGE IS PACKED-DECIMAL", "COMPUTATIONAL-3"];
const BINARY: &[&str] = &["COMP", "BINARY", "USAGE COMP-4", "COMP-5"];
const OTHER_FIELDS: &[&str] = &[
    "COMP-1",
    "COMP-2",
    "USAGE INDEX",
    "PIC N(3)",
    "PIC A(3)X JUSTIFIED RIGHT",
    "PIC XXBXX/0",
    "PIC -ZZ,ZZ9.99",
    "PIC $$$,$$9.99CR",
    "PIC +(5)9",
    "PIC **9V99-",
    "PIC 99/99/99",
    "PIC Z(4)PP",
    "PIC 9(3) BLANK WHEN ZERO",
];

pub struct Node {
    pub name: Option<String>,
    pub clauses: String,
    pub occurs: Option<usize>,
    pub kind: Kind,
}

pub enum Kind {
    Group(Vec<Node>),
    Text(usize),
    Number {
        digits: usize,
        scale: i32,
        is_signed: bool,
        is_zoned: bool,
    },
    /// Only its place is compared.
    Other,
}

/// What a record is made for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It may have any clause.
    Offsets,
    /// Each of its bytes belongs to one field of text or one exact number, or is blank.
    Values,
}

/// What a group's clauses and position mean for the items in it.
#[derive(Clone, Copy, Default)]
struct Scope {
    depth: usize,
    dimensions: usize,
    is_packed: bool,
    has_sign: bool,
    is_redefining: bool,
}

pub struct Generator {
    pub random: StdRng,
    purpose: Purpose,
    names: usize,
    /// Whether the record that is being made may use `SYNC`.
    is_synchronized: bool,
}

impl Generator {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        Self { random: StdRng::seed_from_u64(seed), purpose, names: 0, is_synchronized: false }
    }

    pub fn record(&mut self) -> Node {
        self.is_synchronized = self.random.random_bool(0.4);
        let (name, mut members) = (self.name("R"), self.members(Scope::default()));
        // GnuCOBOL 3.2 miscounts the length of a variable record with slack bytes or redefinitions.
        let is_plain = !self.is_synchronized && !members.iter().any(Node::has_redefinition);
        if self.purpose == Purpose::Offsets && is_plain && self.random.random_bool(0.7) {
            let counter = self.name("N");
            let mut array = self.field(Scope::default(), false);
            array.clauses += &format!(" OCCURS 1 TO 3 DEPENDING ON {counter} OF {name}");
            members.push(Node::other(Some(counter), "PIC S9(4) COMP VALUE 3"));
            members.push(Node { name: Some(self.name("A")), occurs: Some(3), ..array });
        }
        Node { name: Some(name), clauses: String::new(), occurs: None, kind: Kind::Group(members) }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}-{}", self.names)
    }

    fn members(&mut self, scope: Scope) -> Vec<Node> {
        let mut members = Vec::new();
        for position in 0..self.random.random_range(2..6) {
            let member = self.member(scope, position == 0);
            let object = member.name.clone().filter(|_| member.occurs.is_none());
            members.push(member);
            if let Some(object) = object.filter(|_| self.purpose == Purpose::Offsets) {
                while self.random.random_bool(0.12) {
                    let mut other = self.member(Scope { is_redefining: true, ..scope }, true);
                    other.clauses = format!("REDEFINES {object} {}", other.clauses);
                    members.push(other);
                }
            }
        }
        if self.is_synchronized && scope.dimensions > 0 {
            members.push(Node::other(None, if scope.is_packed { "PIC 9" } else { "PIC X" }));
        }
        members
    }

    fn member(&mut self, mut scope: Scope, is_first: bool) -> Node {
        let may_nest = scope.depth < 3 && !(self.is_synchronized && scope.dimensions > 0);
        let repeats = scope.dimensions < 3 && self.random.random_bool(0.2);
        let occurs = repeats.then(|| self.random.random_range(2..4));
        scope.dimensions += usize::from(repeats);
        let mut node = match may_nest && self.random.random_bool(0.3) {
            true => self.group(scope),
            false => self.field(scope, self.is_synchronized && !is_first && !scope.is_redefining),
        };
        node.clauses.extend(occurs.map(|count| format!(" OCCURS {count} TIMES")));
        Node { occurs, ..node }
    }

    fn group(&mut self, scope: Scope) -> Node {
        let is_packed =
            scope.is_packed || self.purpose == Purpose::Offsets && self.random.random_bool(0.1);
        let clauses = match is_packed {
            true => "USAGE COMP-3",
            false if self.random.random_bool(0.2) => self.pick(SIGNS),
            false => "",
        };
        let has_sign = scope.has_sign || clauses.contains("SEPARATE");
        let name = Some(self.name("G"));
        let members = self.members(Scope { depth: scope.depth + 1, is_packed, has_sign, ..scope });
        Node { name, clauses: clauses.to_owned(), occurs: None, kind: Kind::Group(members) }
    }

    fn field(&mut self, scope: Scope, may_synchronize: bool) -> Node {
        let name = Some(self.name("F"));
        let sync = if may_synchronize { " SYNC" } else { "" };
        let length = self.random.random_range(1..12);
        let (clauses, kind) = match self.random.random_range(0..12) {
            _ if scope.is_packed => self.number(31, ""),
            0 => return Node::other(None, &format!("PIC X({length})")),
            1 | 2 if self.purpose == Purpose::Offsets && !scope.has_sign => {
                (format!("{}{sync}", self.pick(OTHER_FIELDS)), Kind::Other)
            }
            1..=3 => (format!("PIC X({length})"), Kind::Text(length)),
            4..=6 => {
                let (picture, kind) = self.number(31, "DISPLAY");
                let sign = if picture.contains(" S") { self.pick(SIGNS) } else { "" };
                (format!("{picture} {sign}"), kind)
            }
            7 | 8 => {
                let usage = self.pick(PACKED);
                self.number(31, usage)
            }
            _ => {
                let usage = format!("{}{sync}", self.pick(BINARY));
                self.number(if may_synchronize { 9 } else { 18 }, &usage)
            }
        };
        Node { name, clauses, occurs: None, kind }
    }

    fn number(&mut self, most_digits: usize, usage: &str) -> (String, Kind) {
        let digits =
            self.random.random_range(if usage.contains("COMP-5") { 3 } else { 1 }..=most_digits);
        let is_stored_wrongly = self.purpose == Purpose::Values && PACKED.contains(&usage);
        let zeros = if is_stored_wrongly {
            0
        } else {
            self.random.random_range(1..4).min(most_digits - digits)
        };
        let fraction = self.random.random_range(0..=digits);
        let (shape, scale) = match self.random.random_range(0..10) {
            0 if zeros > 0 => (format!("9({digits})P({zeros})"), -(zeros as i32)),
            1 if zeros > 0 => (format!("P({zeros})9({digits})"), (zeros + digits) as i32),
            ..5 if fraction == digits => (format!("V9({digits})"), digits as i32),
            ..5 => (format!("9({})V{}", digits - fraction, "9".repeat(fraction)), fraction as i32),
            _ => (format!("9({digits})"), 0),
        };
        let is_signed = self.random.random_bool(0.7);
        let kind = Kind::Number { digits, scale, is_signed, is_zoned: usage == "DISPLAY" };
        (format!("PIC {}{shape} {usage}", if is_signed { "S" } else { "" }), kind)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    /// The records in fixed form, with sequence numbers, remarks and lines broken at random.
    pub fn copybook(&mut self, records: &[Node]) -> String {
        let mut lines = Vec::new();
        records.iter().for_each(|record| self.add_entry(record, 1, &mut lines));
        let cards = lines
            .iter()
            .zip(1..)
            .map(|(line, number)| format!("{number:06}{line:66}SEED{number:04}\n"));
        cards.collect()
    }

    fn add_entry(&mut self, node: &Node, level: usize, lines: &mut Vec<String>) {
        let name = node.name.as_deref().unwrap_or("FILLER");
        let entry = format!("{name} {}", node.clauses).trim_end().to_owned() + ".";
        let entry = if self.random.random_bool(0.2) { entry.to_lowercase() } else { entry };
        let mut line = format!(" {}{level:02}", if level == 1 { "" } else { "    " });
        for word in entry.split_whitespace() {
            // GnuCOBOL takes a line that starts with `$` for a directive.
            let may_break = !word.starts_with('$');
            if line.len() + word.len() >= 66 || may_break && self.random.random_bool(0.1) {
                lines.push(std::mem::replace(&mut line, " ".repeat(8)));
            }
            line += &format!(" {word}");
        }
        lines.push(line);
        if self.random.random_bool(0.1) {
            lines.push("*    05  RETIRED PIC X(7).".to_owned());
        }
        if matches!(node.kind, Kind::Text(_)) && self.random.random_bool(0.3) {
            lines.push(format!("     88  {} VALUES 'A' THRU 'C', '.'.", self.name("C")));
        }
        let level = level + self.random.random_range(1..6);
        node.members().iter().for_each(|member| self.add_entry(member, level, lines));
    }
}

impl Node {
    fn other(name: Option<String>, clauses: &str) -> Self {
        Self { name, clauses: clauses.to_owned(), occurs: None, kind: Kind::Other }
    }

    fn has_redefinition(&self) -> bool {
        self.clauses.starts_with("REDEFINES") || self.members().iter().any(Self::has_redefinition)
    }

    pub fn members(&self) -> &[Node] {
        match &self.kind {
            Kind::Group(members) => members,
            _ => &[],
        }
    }
}

/// An item's name with its subscripts, as a COBOL statement has it.
pub fn reference(name: &str, subscripts: &[usize]) -> String {
    match subscripts {
        [] => name.to_owned(),
        _ => format!(
            "{name} ({})",
            Vec::from_iter(subscripts.iter().map(usize::to_string)).join(" ")
        ),
    }
}
