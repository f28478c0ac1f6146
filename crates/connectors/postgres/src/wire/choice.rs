//! Chooses one of the servers that a URL lists, and makes sure that our session there is our own.

use afterimage_model::{Error, Result};

use super::{Connection, Mode};
use crate::address::{Address, ServerState};

const STATE: &str = "
    SELECT pg_catalog.pg_backend_pid(), pg_catalog.pg_is_in_recovery(),
           pg_catalog.current_setting('transaction_read_only')::bool";

/// Which of two connections asks for its process, in turn. Each asks twice in a row, to expose a
/// pooler that takes its sessions in rotation.
const POOLER_PROBES: [usize; 12] = [0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1];

/// A connection that has set nothing yet.
struct Candidate {
    connection: Connection,
    state: ServerState,
    is_pooled: bool,
}

pub(super) fn log_in(address: &Address, mode: Mode) -> Result<Connection> {
    let (wanted, mut fallback, mut failures) = (address.session_attributes, None, Vec::new());
    for address in address.each_server() {
        let error = match Candidate::log_in(&address, mode) {
            Ok(candidate) => match wanted.objection(candidate.state) {
                None => return candidate.accept(),
                Some(objection) => {
                    fallback = fallback.or(wanted.is_only_a_preference().then_some(candidate));
                    Error::transient(format!("{objection}, against target_session_attrs"))
                        .fix("wait for the failover to end, or add the other servers to the URL")
                }
            },
            Err(error) => error,
        };
        failures.push(if address.listed.len() > 1 { error.at(&address.server) } else { error });
    }
    fallback.map_or_else(|| Err(Error::of_alternatives(failures)), Candidate::accept)
}

impl Candidate {
    fn log_in(address: &Address, mode: Mode) -> Result<Self> {
        let mut connection = Connection::log_in(address, mode)?;
        let row = connection.execute(STATE)?.pop();
        let row =
            row.ok_or_else(|| Error::new("PostgreSQL did not say whether it is a standby"))?;
        Ok(Self {
            state: ServerState { is_standby: row.is_true(1), is_read_only: row.is_true(2) },
            is_pooled: row.text(0) != connection.announced_process.to_string(),
            connection,
        })
    }

    fn accept(mut self) -> Result<Connection> {
        if self.is_pooled && shares_sessions(&mut self.connection)? {
            return Err(Error::new(
                "it is a pooler in transaction mode, which would pass our settings and locks on \
                 to its other clients",
            )
            .fix("connect to PostgreSQL itself, or give this user or database pool_mode=session"));
        }
        Ok(self.connection)
    }
}

/// A pooler does not say what mode it is in. In session mode, each of two connections always meets
/// the same process, and never the other's.
fn shares_sessions(first: &mut Connection) -> Result<bool> {
    let second = &mut Connection::log_in(first.address(), Mode::Sql)?;
    let (connections, mut processes) = ([first, second], [None, None]);
    for asker in POOLER_PROBES {
        let rows = connections[asker].execute("SELECT pg_catalog.pg_backend_pid()")?;
        let process = String::from_iter(rows.iter().map(|row| row.text(0)));
        if *processes[asker].get_or_insert(process.clone()) != process
            || processes[0] == processes[1]
        {
            return Ok(true);
        }
    }
    Ok(false)
}
