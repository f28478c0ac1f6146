//! Benchmarks. They build the release binary and run it beside a peer.

pub mod memory;
mod peak;
