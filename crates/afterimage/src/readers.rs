//! What `verify` reads each database with.
