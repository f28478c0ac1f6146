//! Tests of `engine`, `capture` and `feed` under scripted and seeded faults. They need no server.

mod bank;
mod capture;
mod engine;
mod feed;
mod pipeline;
mod ranges;
