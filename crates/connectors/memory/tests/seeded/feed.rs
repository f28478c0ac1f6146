//! A database, through a topic, into another database, with transactions split over messages.

use afterimage_engine::{Endpoints, Source, Target};
use afterimage_feed::{FeedSource, FeedTarget};
use afterimage_formats::Schemas;
use afterimage_memory::{
    Database, MemorySource, MemoryTarget, Server, Topic, TopicConsumer, TopicProducer,
};
use afterimage_model::Result;
use afterimage_settings::Settings;

use crate::bank::{Bank, assert_equal, assert_transfers_were_whole, rows};
use crate::pipeline::{
    OneFault, at_each_call, eager, run_once, run_supervised, seeded_faults, side_by_side,
};

const TABLES: &[&str] = &["account", "journal"];
/// Each writes a transfer as several messages.
const FORMATS: [&[(&str, &str)]; 2] = [
    &[("format", "unisys"), ("unisys.message_bytes", "1")],
    &[("format", "debezium"), ("debezium.transactions", "true")],
];

struct Feed {
    settings: Settings,
    bank: Server<Database>,
    topic: Server<Topic>,
    copy: Server<Database>,
}

struct Producer<'a>(&'a Feed);
struct Consumer<'a>(&'a Feed);

impl Endpoints for Producer<'_> {
    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(MemorySource::connect(&self.0.bank)?))
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        let encoder = afterimage_formats::encoder(&self.0.settings, &Default::default())?;
        Ok(Box::new(FeedTarget::new(encoder, Box::new(TopicProducer::connect(&self.0.topic)?))))
    }
}

impl Endpoints for Consumer<'_> {
    fn source(&self) -> Result<Box<dyn Source>> {
        let settings = self.0.settings.clone();
        let decoders =
            Box::new(move || afterimage_formats::decoder(&settings, &Schemas::default()));
        Ok(Box::new(FeedSource {
            transport: Box::new(TopicConsumer::connect(&self.0.topic)?),
            decoders,
            shaping: Default::default(),
        }))
    }

    fn target(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(MemoryTarget::connect(&self.0.copy)?))
    }
}

/// A bank whose load has reached the copy.
fn loaded(format: &[(&str, &str)], seed: u64) -> (Bank, Feed) {
    let (bank, settings) = (
        Bank::with_note(seed, "note".into()),
        Settings::from_pairs(afterimage_formats::SETTINGS, format),
    );
    let feed = Feed {
        settings: settings.unwrap(),
        bank: bank.server.clone(),
        topic: eager("topic"),
        copy: eager("copy"),
    };
    feed.drain();
    (bank, feed)
}

impl Feed {
    fn drain(&self) {
        run_supervised(&Producer(self), &[]);
        run_supervised(&Consumer(self), &[]);
        assert_equal(&self.bank, &self.copy, TABLES);
        assert_transfers_were_whole(&self.copy);
    }
}

#[test]
fn a_fault_at_any_call_to_the_topic_or_the_copy_loses_and_repeats_no_change() {
    for (format, is_at_topic) in FORMATS.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let calls = at_each_call(|call, fault| {
            let (mut bank, feed) = loaded(format, 6);
            (0..2).for_each(|_| bank.transfer());
            let script = match is_at_topic {
                true => OneFault::at(&feed.topic, call, fault, |_| true),
                false => OneFault::at(&feed.copy, call, fault, |_| true),
            };
            feed.drain();
            script
        });
        assert!(calls > 6, "{calls} calls cannot cover two transfers");
    }
}

#[test]
fn seeded_faults_at_all_three_servers_lose_and_repeat_no_change() {
    side_by_side(0..32, |seed| {
        let (mut bank, feed) = loaded(FORMATS[seed as usize % FORMATS.len()], seed);
        feed.bank.on_call(seeded_faults(3 * seed));
        feed.topic.on_call(seeded_faults(3 * seed + 1));
        feed.copy.on_call(seeded_faults(3 * seed + 2));
        for _ in 0..4 {
            (0..3).for_each(|_| bank.transfer());
            feed.drain();
        }
    });
}

#[test]
fn a_transaction_is_held_back_until_its_last_message_has_come() {
    for format in FORMATS {
        let (mut bank, feed) = loaded(format, 7);
        let loaded = feed.topic.state().data.len();
        bank.transfer();
        run_once(&Producer(&feed), &[]).unwrap();
        let parts = feed.topic.state().data.split_off(loaded);
        assert!(parts.len() >= 3);
        for part in parts {
            run_once(&Consumer(&feed), &[]).unwrap();
            assert_eq!(rows(&feed.copy.state().data.tables, "journal"), []);
            feed.topic.state().data.push(part);
        }
        feed.drain();
    }
}
