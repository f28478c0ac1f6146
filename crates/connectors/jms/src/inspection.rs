//! What `check` and `status` ask of a JMS broker.

use std::time::Duration;

use afterimage_engine::Checkpoint;
use afterimage_model::Result;
use afterimage_settings::Settings;

use crate::address::Address;
use crate::checkpoints::{SideQueues, parse};
use crate::connection::Connection;
use crate::message::Content;

const PATIENCE: Duration = Duration::from_secs(1);

/// The checkpoint, unless a writer holds it. A browser takes nothing off the queue.
pub fn resting_checkpoint(
    url: &str,
    pipeline_name: &str,
    settings: &Settings,
) -> Result<Option<Checkpoint>> {
    let mut connection = Connection::open(&Address::new(url, settings)?)?;
    let queue = SideQueues::new(pipeline_name).checkpoint;
    let mut browser = connection.browser(&queue)?;
    connection.waiter.wait(browser.set_credit(1))?;
    let found = connection.waiter.wait_for(PATIENCE, browser.recv::<Content>())?;
    connection.waiter.wait(browser.close())?;
    found.map(|found| parse(found.into_parts().1, &queue)).transpose()
}
