//! Names and ports that tests running side by side do not share.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Mutex, PoisonError};

/// `prefix` and a random suffix, in lower-case letters, digits and underscores.
pub fn unique(prefix: &str) -> String {
    let prefix = prefix.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{prefix}_{:012x}", random() >> 16)
}

/// A loopback port that nothing listens on and that this process has not been given before.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    // Below the ephemeral range, where an outgoing connection could take the port first.
    (0..1_000)
        .map(|_| 12_000 + (random() % 20_000) as u16)
        .find(|&port| given.insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("no loopback port is free")
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}
