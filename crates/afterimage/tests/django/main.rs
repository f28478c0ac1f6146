//! The migration history of a real application, replicated while rows are written.
//!
//! Django's contrib apps, django-celery-beat and django-oauth-toolkit apply all their migrations.
//! No pipeline may stop, and every copy must end equal to its source.

#[path = "../support/mod.rs"]
mod support;

mod comparison;
mod cutover;
mod history;
mod routes;
mod running;
mod stopped;
