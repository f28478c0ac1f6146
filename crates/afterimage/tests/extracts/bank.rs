//! Plays an IMS database of customers, their accounts and the accounts' postings. It makes its own
//! unloads and SQData messages, with none of the product's code.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const COPYBOOK: &str = "
       01  CUSTOMER.
           05  CUST-NO      PIC 9(7) COMP-3.
           05  CUST-NAME    PIC X(8).
       01  ACCOUNT.
           05  ACCT-CODE    PIC X(6).
           05  CARD-COUNT   PIC 9.
           05  CARD OCCURS 0 TO 4 DEPENDING ON CARD-COUNT.
               10  CARD-NO  PIC 9(4).
           05  BRANCH       PIC 9(3).
       01  POSTING.
           05  POST-NO      PIC 9(9) COMP.
           05  AMOUNT       PIC S9(5)V99 COMP-3.
";

pub const DBD: &str = "         DBD   NAME=BANKDB,ACCESS=HIDAM
         SEGM  NAME=CUSTOMER,PARENT=0,BYTES=12
         FIELD NAME=(CUSTKEY,SEQ,U),BYTES=4,START=1,TYPE=P
         SEGM  NAME=ACCOUNT,PARENT=CUSTOMER,BYTES=26
         FIELD NAME=(ACCTKEY,SEQ,U),BYTES=6,START=1,TYPE=C
         SEGM  NAME=POSTING,PARENT=ACCOUNT,BYTES=8
         FIELD NAME=(POSTKEY,SEQ,U),BYTES=4,START=1,TYPE=X
         DBDGEN
         END
";

struct Customer {
    name: u32,
    accounts: BTreeMap<u32, Account>,
}

struct Account {
    cards: Vec<u32>,
    branch: u32,
    /// In cents.
    postings: BTreeMap<u32, i32>,
}

pub struct Bank {
    customers: BTreeMap<u32, Customer>,
    random: StdRng,
    last_number: u32,
    /// Each with its customer's number.
    pub messages: Vec<(u32, String)>,
}

impl Bank {
    pub fn new(customers: usize, seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let mut bank =
            Self { customers: BTreeMap::new(), random, last_number: 0, messages: vec![] };
        for _ in 0..customers {
            let customer = bank.add_customer();
            for _ in 0..bank.random.random_range(0..3) {
                let account = bank.add_account(customer);
                (0..bank.random.random_range(0..4))
                    .for_each(|_| bank.add_posting(customer, account));
            }
        }
        bank.messages.clear();
        bank
    }

    /// Changes one segment. A delete's dependants go with it, and get no messages of their own.
    pub fn change(&mut self) {
        let (&number, customer) = self.customers.iter().take(100).choose(&mut self.random).unwrap();
        let code = customer.accounts.keys().choose(&mut self.random).copied();
        match (self.random.random_range(0..20), code) {
            (0, _) => _ = self.add_customer(),
            (1, _) => {
                let before = self.customers.remove(&number).unwrap().image(number);
                self.send("CUSTOMER", "D", number, None, [before, Value::Null]);
            }
            (2, _) => {
                let customer = self.customers.get_mut(&number).unwrap();
                let before = customer.image(number);
                customer.name += 1;
                let after = customer.image(number);
                self.send("CUSTOMER", "R", number, None, [before, after]);
            }
            (3 | 4, _) | (_, None) => _ = self.add_account(number),
            (5, Some(code)) => {
                let accounts = &mut self.customers.get_mut(&number).unwrap().accounts;
                let before = accounts.remove(&code).unwrap().image(code);
                self.send("ACCOUNT", "D", number, None, [before, Value::Null]);
            }
            (choice @ 6..=12, Some(code)) => {
                let cards = self.cards();
                let account = self.account(number, code);
                let before = if choice % 2 == 0 { account.image(code) } else { Value::Null };
                account.cards = cards;
                let after = account.image(code);
                self.send("ACCOUNT", "R", number, None, [before, after]);
            }
            (13 | 14, Some(code)) => {
                if let Some((posting, cents)) = self.account(number, code).postings.pop_first() {
                    let images = [posting_image(posting, cents), Value::Null];
                    self.send("POSTING", "D", number, Some(code), images);
                }
            }
            (_, Some(code)) => self.add_posting(number, code),
        }
    }

    fn next_number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }

    fn cards(&mut self) -> Vec<u32> {
        (0..self.random.random_range(0..=4)).map(|_| self.random.random_range(0..10_000)).collect()
    }

    fn account(&mut self, customer: u32, code: u32) -> &mut Account {
        self.customers.get_mut(&customer).unwrap().accounts.get_mut(&code).unwrap()
    }

    fn add_customer(&mut self) -> u32 {
        let number = self.next_number();
        let customer = Customer { name: number % 1000, accounts: BTreeMap::new() };
        self.send("CUSTOMER", "I", number, None, [Value::Null, customer.image(number)]);
        self.customers.insert(number, customer);
        number
    }

    /// Its code is unique only among its customer's.
    fn add_account(&mut self, customer: u32) -> u32 {
        let code = self.customers[&customer].accounts.keys().last().map_or(1, |last| last + 1);
        let account = Account { cards: self.cards(), branch: code * 7, postings: BTreeMap::new() };
        self.send("ACCOUNT", "I", customer, None, [Value::Null, account.image(code)]);
        self.customers.get_mut(&customer).unwrap().accounts.insert(code, account);
        code
    }

    fn add_posting(&mut self, customer: u32, code: u32) {
        let (number, cents) = (self.next_number(), self.random.random_range(-999_999..999_999));
        self.account(customer, code).postings.insert(number, cents);
        self.send(
            "POSTING",
            "I",
            customer,
            Some(code),
            [Value::Null, posting_image(number, cents)],
        );
    }

    fn send(&mut self, segment: &str, op: &str, root: u32, code: Option<u32>, images: [Value; 2]) {
        let [before, after] = images;
        let mut message = json!({
            "object_name": segment, "dbd_name": "BANKDB", "segment_name": segment, "change_op": op,
            "uow": format!("{:08X}", self.messages.len()), "seq": 1,
            "after_image": after, "before_image": before,
        });
        if segment != "CUSTOMER" {
            message["parent_keys"] = json!({ "cust_no": root });
        }
        if let Some(code) = code {
            message["parent_keys"]["acct_code"] = format!("A{code}").into();
        }
        self.messages.push((root, message.to_string()));
    }

    /// In hierarchical order: each segment after an RDW and its name.
    pub fn unload(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut write = |name: &str, fields: &[Vec<u8>]| {
            let data = [ebcdic(&format!("{name:8}")), fields.concat()].concat();
            file.extend([&(data.len() as u16 + 4).to_be_bytes()[..], &[0, 0], &data].concat());
        };
        for (&number, Customer { name, accounts }) in &self.customers {
            write("CUSTOMER", &[packed(number, 0xF), ebcdic(&format!("N{name:<7}"))]);
            for (code, Account { cards, branch, postings }) in accounts {
                let numbers = String::from_iter(cards.iter().map(|card| format!("{card:04}")));
                write(
                    "ACCOUNT",
                    &[ebcdic(&format!("A{code:<5}{}{numbers}{branch:03}", cards.len()))],
                );
                for (number, &cents) in postings {
                    let amount = packed(cents.unsigned_abs(), if cents < 0 { 0xD } else { 0xC });
                    write("POSTING", &[number.to_be_bytes().into(), amount]);
                }
            }
        }
        file
    }

    /// How many customers, accounts, cards and postings there are, and the sum of the cards' numbers.
    pub fn totals(&self) -> String {
        let accounts = || self.customers.values().flat_map(|it| it.accounts.values());
        let cards = || accounts().flat_map(|it| &it.cards);
        let postings: usize = accounts().map(|it| it.postings.len()).sum();
        let counts = [self.customers.len(), accounts().count(), cards().count(), postings];
        format!("{}|{}", counts.map(|it| it.to_string()).join("|"), cards().sum::<u32>())
    }
}

impl Customer {
    fn image(&self, number: u32) -> Value {
        json!({ "cust_no": number, "cust_name": format!("N{}", self.name) })
    }
}

impl Account {
    fn image(&self, code: u32) -> Value {
        let cards = Vec::from_iter(self.cards.iter().map(|card| json!({ "card_no": card })));
        json!({
            "acct_code": format!("A{code}"), "card_count": cards.len(), "card": cards,
            "branch": self.branch,
        })
    }
}

fn posting_image(number: u32, cents: i32) -> Value {
    json!({ "post_no": number, "amount": f64::from(cents) / 100.0 })
}

/// Seven digits and a sign.
fn packed(number: u32, sign: u32) -> Vec<u8> {
    (u32::from_str_radix(&number.to_string(), 16).unwrap() << 4 | sign).to_be_bytes().into()
}

/// Of capitals, digits and spaces.
fn ebcdic(text: &str) -> Vec<u8> {
    let code = |byte: u8| match byte {
        b'0'..=b'9' => 0xF0 + (byte - b'0'),
        b'A'..=b'I' => 0xC1 + (byte - b'A'),
        b'J'..=b'R' => 0xD1 + (byte - b'J'),
        b'S'..=b'Z' => 0xE2 + (byte - b'S'),
        _ => 0x40,
    };
    text.bytes().map(code).collect()
}
