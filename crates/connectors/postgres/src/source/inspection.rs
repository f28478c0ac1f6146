//! What `check` and `status` ask.
