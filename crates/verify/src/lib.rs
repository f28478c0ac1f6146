//! Compares a copy with its source.
