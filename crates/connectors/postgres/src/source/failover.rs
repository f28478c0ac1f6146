//! What would keep the pipeline from going on after the source's standby is promoted.

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_model::Result;

use super::PostgresSource;
use super::slot::FIRST_WITH_FAILOVER;
use crate::address::Address;
use crate::wire::{Connection, Mode, literal};

/// The physical slots that are in use, whether any standby is connected, and whether commits or
/// failover slots wait for one.
const PRIMARY: &str = "
    SELECT (SELECT string_agg(slot_name, ',' ORDER BY slot_name) FROM pg_replication_slots
            WHERE slot_type = 'physical' AND active AND NOT temporary),
           EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walsender' AND datid IS NULL
                   UNION ALL SELECT FROM pg_replication_slots WHERE slot_type = 'physical'),
           concat(current_setting('synchronous_standby_names'),
                  current_setting('synchronized_standby_slots', true)) <> ''";

/// The settings of a standby that keep it from copying slots.
const STANDBY: &str = "
    SELECT name, boot_val = 'off' FROM pg_settings
    WHERE name IN ('sync_replication_slots', 'hot_standby_feedback', 'primary_slot_name')
      AND setting = boot_val AND pg_is_in_recovery()";

/// The server holds a failover slot back, with no error, until each of these standbys has the log.
pub(super) fn stall(sql: &mut Connection) -> Result<Option<Finding>> {
    if sql.major_version() < FIRST_WITH_FAILOVER {
        return Ok(None);
    }
    let rows = sql.execute(
        "SELECT name FROM regexp_split_to_table(
             current_setting('synchronized_standby_slots', true), '[\\s,\"]+') AS name
         WHERE name <> '' AND NOT EXISTS (
             SELECT FROM pg_replication_slots WHERE slot_name = lower(name) AND active)",
    )?;
    Ok(rows.first().map(|row| {
        Finding::new(format!(
            "no standby reads the slot {}, and the source sends no changes until one does",
            row.text(0)
        ))
        .advice("start that standby, or take its slot out of synchronized_standby_slots")
    }))
}

/// Warns once of each [`stall`].
#[derive(Default)]
pub(super) struct StallWatch {
    is_stalled: bool,
}

impl StallWatch {
    pub fn review(&mut self, sql: &mut Connection) -> Result<()> {
        let stall = stall(sql)?;
        stall.iter().filter(|_| !self.is_stalled).for_each(Finding::log_as_warning);
        self.is_stalled = stall.is_some();
        Ok(())
    }
}

/// These are warnings, since a standby may not be meant for a failover.
pub(super) fn inspect(source: &mut PostgresSource, findings: &mut Findings) -> Result<()> {
    let PostgresSource { sql, address, .. } = source;
    stall(sql)?.into_iter().for_each(|finding| findings.warning(finding));
    let Some(row) = sql.execute(PRIMARY)?.pop() else { return Ok(()) };
    if !row.is_true(1) && address.listed.len() == 1 {
        return Ok(());
    }
    if sql.major_version() < FIRST_WITH_FAILOVER {
        let message = "this version does not copy slots to its standbys, so a failover is a gap";
        let advice = "use PostgreSQL 17 or later, or a cluster manager that copies slots";
        findings.warning(Finding::new(message).advice(advice));
        return Ok(());
    }
    if !row.is_true(2) {
        let message = "the pipeline may get ahead of the standbys, and a failover is then a gap";
        let mut finding = Finding::new(message);
        if !row.text(0).is_empty() {
            let slots = Vec::from_iter(row.text(0).split(',').map(literal)).join(", ");
            finding =
                finding.sql(format!("ALTER SYSTEM SET synchronized_standby_slots = {slots};"));
            finding = finding.sql("SELECT pg_reload_conf();");
        }
        findings.warning(
            finding
                .advice("a synchronous standby has the same effect as synchronized_standby_slots"),
        );
    }
    for other in
        address.each_server().filter(|it| it.server.to_string() != address.server.to_string())
    {
        inspect_standby(&other, findings);
    }
    Ok(())
}

fn inspect_standby(address: &Address, findings: &mut Findings) {
    let server = &address.server;
    match Connection::open(address, Mode::Sql).and_then(|mut sql| sql.execute(STANDBY)) {
        Ok(unset) => {
            for row in unset {
                let (name, value) =
                    (row.text(0), if row.is_true(1) { "on" } else { "a slot's name" });
                let message = format!("the standby {server} copies no slots, as it lacks {name}");
                findings
                    .warning(Finding::new(message).advice(format!("set that to {value} there")));
            }
        }
        Err(error) => findings.warning(error.at(server)),
    }
}
