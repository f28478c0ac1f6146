//! Copybooks, and records that are put together by hand.

use std::io::Write;
use std::process::{Command, Stdio};

use afterimage_testbed::unique;

use crate::support::{Afterimage, Folder, Store};

/// Thirteen bytes.
pub const ACCOUNT: &str = "
01 ACCOUNT.
   05 ACCT-ID  PIC 9(3).
   05 HOLDER   PIC X(6).
   05 FILLER   PIC X.
   05 BALANCE  PIC S9(3)V99 COMP-3.";

/// Both of its arrays move the fields after them.
pub const ORDER: &str = "
01 ORD.
   05 ORD-ID      PIC 9(2).
   05 ITEM-COUNT  PIC 9.
   05 ITEM OCCURS 0 TO 3 DEPENDING ON ITEM-COUNT.
      10 TAG-COUNT PIC 9.
      10 TAG       PIC X OCCURS 0 TO 2 DEPENDING ON TAG-COUNT.
      10 SKU       PIC X(2).
   05 SCORE       PIC 9 OCCURS 2.
   05 STATE       PIC X(2).";

/// Three orders, with no padding. The longest has 22 bytes.
pub const ORDERS: [&str; 3] = ["0122xyAA0BB12OK", "02034NO", "0311zCC56OK"];

pub const PARTY: &str = "
01 PARTY.
   05 KIND PIC X.
   05 FIRM.
      10 FIRM-ID PIC 9(2).
      10 TITLE   PIC X(4).
   05 PERSON REDEFINES FIRM.
      10 INITIALS PIC X(2).
      10 AGE      PIC 9(2).";

pub const SEGMENTS: &str = "
01 BANK.
   05 BANK-ID PIC 9(2).
01 BRANCH.
   05 BRANCH-ID PIC X.
   05 CITY      PIC X(4).
01 TILL.
   05 CASH PIC 9(3).";

pub const DBD: &str = "         DBD   NAME=BANKDB,ACCESS=HDAM
         SEGM  NAME=BANK,PARENT=0,BYTES=2
         FIELD NAME=(BANKID,SEQ,U),BYTES=2,START=1
         SEGM  NAME=BRANCH,PARENT=BANK,BYTES=5
         FIELD NAME=(BRANCHID,SEQ,U),BYTES=1,START=1
         SEGM  NAME=TILL,PARENT=BRANCH,BYTES=3
         DBDGEN
         END
";

pub const UNLOAD: [&str; 7] = [
    "BANK    01",
    "BRANCH  AOslo",
    "TILL    100",
    "TILL    200",
    "BANK    02",
    "BRANCH  ARome",
    "TILL    300",
];

/// In code page 037, as `iconv` has it.
pub fn ebcdic(text: &str) -> Vec<u8> {
    let mut command = Command::new("iconv");
    command.args(["-f", "UTF-8", "-t", "IBM037"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    child.wait_with_output().unwrap().stdout
}

pub fn account(id: u32, holder: &str, balance: [u8; 3]) -> Vec<u8> {
    [ebcdic(&format!("{id:03}{holder:6} ")), balance.into()].concat()
}

pub fn accounts() -> Vec<Vec<u8>> {
    vec![account(1, "Zoë", [0x12, 0x34, 0x5C]), account(2, "Bo", [0x00, 0x00, 0x5D])]
}

pub const ACCOUNT_ROWS: [&str; 2] = ["1|Zoë   |123.45", "2|Bo    |-0.05"];

pub fn in_ebcdic(records: &[&str]) -> Vec<Vec<u8>> {
    records.iter().map(|record| ebcdic(record)).collect()
}

pub fn padded(records: &[Vec<u8>], length: usize) -> Vec<u8> {
    let pad = |record: &Vec<u8>| [record.clone(), vec![0x40; length - record.len()]].concat();
    records.iter().flat_map(pad).collect()
}

/// After IBM's descriptor word, which is also that of a block.
pub fn described(data: &[u8]) -> Vec<u8> {
    [&(data.len() as u16 + 4).to_be_bytes()[..], &[0, 0], data].concat()
}

pub fn variable(records: &[Vec<u8>]) -> Vec<u8> {
    records.iter().flat_map(|record| described(record)).collect()
}

/// A copybook, and a folder for the files that it describes.
pub struct Bench {
    pub folder: Folder,
    options: Vec<String>,
}

impl Bench {
    pub fn new(copybook: &str) -> Self {
        let folder = Folder::new();
        let text = String::from_iter(copybook.lines().map(|line| format!("       {line}\n")));
        let options = vec!["--schema".to_owned(), folder.write("record.cpy", text)];
        Self { folder, options }
    }

    pub fn with_dbd() -> Self {
        let mut bench = Self::new(SEGMENTS);
        bench.options.extend(["--schema".to_owned(), bench.folder.write("bank.dbd", DBD)]);
        bench.set(&["cobol.segment_names=true"])
    }

    /// For every pipeline from now on.
    pub fn set(mut self, settings: &[&str]) -> Self {
        self.options.extend(settings.iter().flat_map(|it| ["--set".to_owned(), it.to_string()]));
        self
    }

    pub fn replicate(&self, source: &str, target: &str) -> Afterimage {
        self.command("replicate", source, target)
    }

    pub fn command(&self, name: &str, source: &str, target: &str) -> Afterimage {
        let options = Vec::from_iter(self.options.iter().map(String::as_str));
        Afterimage::command(&[name, source, target]).with(&options).named(&unique("test"))
    }

    pub fn read(&self, bytes: &[u8], target: &str) -> Afterimage {
        let file = self.folder.write(&unique("DATA"), bytes);
        self.replicate(&file, target).set("from_format=cobol")
    }

    #[track_caller]
    pub fn load(&self, bytes: &[u8]) -> Store {
        let copy = Store::sqlite();
        self.read(bytes, &copy.url()).catch_up();
        copy
    }

    /// No row may be delivered either.
    #[track_caller]
    pub fn refuses(&self, bytes: &[u8], phrases: &[&str]) {
        assert_eq!(self.read(bytes, "-").refuses(phrases).stdout, "");
    }

    #[track_caller]
    pub fn assert_copies(&self, bytes: &[u8]) {
        let file = self.folder.path(&unique("COPY"));
        self.read(bytes, &file).set("format=cobol").catch_up();
        assert_eq!(std::fs::read(file).unwrap(), bytes, "{:?}", self.options);
    }
}
