//! The latest fingerprints of a feed, in the checkpoint.
//!
//! They are stored as a ring of small pages, so that a commit writes only what is new. Each process
//! that shares the pipeline has a ring of its own, and reads the others' when it starts.

use std::collections::VecDeque;
use std::fmt::Write;

use afterimage_engine::{KeyFamily, PlainText, Start, Updates};
use afterimage_model::{Error, Result};
use foldhash::HashSet;

use crate::OWNER;

/// An id is the page's place in its ring, a slash, and the first partition of the ring's share, if any.
/// A value is the page's number, a space, and its fingerprints in hex.
const PAGES: KeyFamily<PlainText> = KeyFamily::new(OWNER, "seen/");
const PAGE_LENGTH: usize = 64;
const HEX_DIGITS: usize = 16;

pub(crate) struct Window {
    ring: String,
    most_pages: usize,
    /// Oldest first. Only the last may have room.
    pages: VecDeque<Vec<u64>>,
    first_number: usize,
    /// The number of the first page that has changed since the last flush.
    unwritten: Option<usize>,
    /// The number of the page that was flushed last, its length then and its text. There is a flush
    /// after each message, which mostly adds one fingerprint to that.
    last_written: (usize, usize, PlainText),
    /// Entries of the checkpoint that no longer hold.
    stale_ids: Vec<String>,
    members: HashSet<u64>,
    /// Those of the other rings.
    inherited: HashSet<u64>,
}

impl Window {
    /// A reload reads the same messages again, so it starts with none.
    pub fn resume(start: &Start) -> Result<Self> {
        let ring = start.partitions.iter().flatten().next().cloned().unwrap_or_default();
        let mut window = Self {
            ring,
            most_pages: start.options.repeats_window.div_ceil(PAGE_LENGTH) + 1,
            pages: VecDeque::new(),
            first_number: 0,
            unwritten: None,
            last_written: (0, 0, PlainText(String::new())),
            stale_ids: Vec::new(),
            members: HashSet::default(),
            inherited: HashSet::default(),
        };
        let mut own = Vec::new();
        for (id, PlainText(text)) in start.checkpoint.read_all(&PAGES)? {
            let (number, page) = parse(&text).ok_or_else(|| damaged(id))?;
            if start.options.reload.is_some() {
                window.stale_ids.push(id.to_owned());
            } else if id.split_once('/').is_some_and(|(_, ring)| ring == window.ring) {
                own.push((number, id, page));
            } else {
                window.inherited.extend(page);
            }
        }
        own.sort();
        window.first_number = own.first().map_or(0, |it| it.0);
        own.iter().flat_map(|it| &it.2).for_each(|it| window.insert(*it));
        // The window's size may have changed.
        if own.iter().all(|(number, id, _)| window.id_of(*number) == *id) {
            window.unwritten = None;
        } else {
            window.stale_ids.extend(own.iter().map(|it| it.1.to_owned()));
        }
        Ok(window)
    }

    pub fn contains(&self, fingerprint: u64) -> bool {
        self.members.contains(&fingerprint) || self.inherited.contains(&fingerprint)
    }

    pub fn insert(&mut self, fingerprint: u64) {
        if !self.members.insert(fingerprint) {
            return;
        }
        match self.pages.back_mut() {
            Some(page) if page.len() < PAGE_LENGTH => page.push(fingerprint),
            _ => self.pages.push_back(vec![fingerprint]),
        }
        self.unwritten.get_or_insert(self.first_number + self.pages.len() - 1);
        if self.pages.len() > self.most_pages {
            self.pages.pop_front().iter().flatten().for_each(|old| _ = self.members.remove(old));
            self.first_number += 1;
        }
    }

    pub fn is_full(&self) -> bool {
        self.pages.len() == self.most_pages
    }

    /// Whether it is among the next to be forgotten.
    pub fn is_at_edge(&self, fingerprint: u64) -> bool {
        self.is_full() && self.pages.iter().take(2).flatten().any(|it| *it == fingerprint)
    }

    pub fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        if self.members.iter().all(|it| keep(*it)) {
            return;
        }
        let numbers = self.first_number..self.first_number + self.pages.len();
        let ids: Vec<_> = numbers.map(|number| self.id_of(number)).collect();
        self.stale_ids.extend(ids);
        (self.members, self.unwritten, self.last_written.1) = Default::default();
        let pages = std::mem::take(&mut self.pages);
        pages.into_iter().flatten().filter(|it| keep(*it)).for_each(|it| self.insert(it));
    }

    pub fn flush(&mut self, updates: &mut Updates) {
        updates.extend(self.stale_ids.drain(..).map(|id| PAGES.delete(&id)));
        let Some(unwritten) = self.unwritten.take() else { return };
        for number in unwritten.max(self.first_number)..self.first_number + self.pages.len() {
            let (written_number, count, PlainText(text)) = &mut self.last_written;
            if *written_number != number || *count == 0 {
                (*written_number, *count, *text) = (number, 0, format!("{number} "));
            }
            for fingerprint in &self.pages[number - self.first_number][*count..] {
                _ = write!(text, "{fingerprint:0HEX_DIGITS$x}");
                *count += 1;
            }
            updates.extend([PAGES.set(&self.id_of(number), &self.last_written.2)]);
        }
    }

    fn id_of(&self, number: usize) -> String {
        format!("{}/{}", number % self.most_pages, self.ring)
    }
}

fn parse(text: &str) -> Option<(usize, Vec<u64>)> {
    let (number, hex) = text.split_once(' ')?;
    let fingerprint = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let page = hex.as_bytes().chunks(HEX_DIGITS).map(fingerprint).collect::<Option<_>>()?;
    Some((number.parse().ok()?, page))
}

fn damaged(id: &str) -> Error {
    Error::new(format!("the checkpoint's entry {} is damaged", PAGES.stored(id)))
        .fix("restore the target from a backup, or start again after `afterimage remove`")
}
