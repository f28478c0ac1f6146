//! Twenty `kill -9`s on each side of a queue, while an application writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use afterimage_testbed::Database;
use afterimage_testbed::jms::Broker;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{FeedFile, numbers_in};
use crate::support::Afterimage;

on_both_brokers!(kills_lose_and_repeat_nothing);

/// Stops the application even if the test fails.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Returns how many rows it inserted, each in a transaction of its own.
fn insert_until(database: &Database, is_finished: &AtomicBool) -> u32 {
    let (mut client, mut rows) = (database.client(), 0);
    while !is_finished.load(Ordering::Relaxed) {
        rows += 1;
        client.batch_execute(&format!("INSERT INTO item VALUES ({rows}, 'item-{rows}')")).unwrap();
        std::thread::sleep(Duration::from_millis(5));
    }
    rows
}

fn kills_lose_and_repeat_nothing(broker: Broker) {
    let (database, queue, copy) = (Database::create(), broker.unique_queue(), FeedFile::new());
    database.execute("CREATE TABLE item (id int PRIMARY KEY, name text)");
    let sender = Afterimage::replicate(database.url(), queue.url());
    let receiver = Afterimage::replicate(queue.url(), copy.path());
    sender.catch_up();

    let (mut random, is_finished) = (StdRng::seed_from_u64(1), AtomicBool::new(false));
    let rows = std::thread::scope(|scope| {
        let application = scope.spawn(|| insert_until(&database, &is_finished));
        let finish = Finish(&is_finished);
        for _ in 0..20 {
            let before = copy.numbers().len();
            let mut running = [sender.start(), receiver.start()];
            running[0].until_following();
            running[1].until("more has arrived", || copy.numbers().len() > before);
            for process in running {
                std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
                process.kill();
            }
        }
        drop(finish);
        application.join().unwrap()
    }) + 1;
    database.execute(&format!("INSERT INTO item VALUES ({rows}, 'item-{rows}')"));
    sender.catch_up();
    let mut running = receiver.start();
    running.until("the last row has arrived", || copy.numbers().last() == Some(&rows));
    running.stop();

    assert_eq!(copy.numbers(), Vec::from_iter(1..=rows));
    let left: String = queue.receive_all().into_iter().map(|message| message.text).collect();
    assert_eq!(numbers_in(&left), [0; 0]);
}
