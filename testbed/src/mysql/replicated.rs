//! A MariaDB or MySQL primary and its replica, which change places at a failover.

use super::{MysqlDatabase, MysqlServer};
use crate::wait_until;

const DATABASE: &str = "bank";
/// Unlike root, it is the same on both servers, and may not write to one that is read-only.
const ACCOUNT: &str = "
    CREATE DATABASE bank; CREATE USER carrier IDENTIFIED BY 'secret';
    GRANT ALL ON bank.* TO carrier; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO carrier";

pub struct ReplicatedMysql {
    pub primary: MysqlServer,
    /// It has no data until [`ReplicatedMysql::rebuild_replica`].
    pub replica: MysqlServer,
    url: String,
    is_mariadb: bool,
    /// A replica passes over what was logged under its own id, so each gets a new one.
    last_id: u32,
}

impl ReplicatedMysql {
    /// Both servers have the `options`, and log what they replicate unless those say otherwise.
    #[track_caller]
    pub fn start(options: &[&str]) -> Self {
        let common = ["--log-slave-updates", "--read-only", "--relay-log=relay"];
        let [primary, replica] = [(); 2].map(|()| MysqlServer::start(&[&common, options].concat()));
        let admin = primary.reach("mysql");
        admin.execute(&format!("SET GLOBAL read_only = OFF; {ACCOUNT}"));
        let ports = [replica.reach("mysql").port(), admin.port()];
        let hosts = ports.map(|port| format!("127.0.0.1:{port}")).join(",");
        let url = format!("mysql://carrier:secret@{hosts}/{DATABASE}?ssl-mode=disabled");
        Self { is_mariadb: admin.is_mariadb(), primary, replica, url, last_id: 1 }
    }

    /// It lists both servers, with the first replica first.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The database, on the server that is the primary now.
    pub fn database(&self) -> MysqlDatabase {
        self.primary.reach(DATABASE)
    }

    /// Empties the other server, and has it replicate the primary's whole log.
    #[track_caller]
    pub fn rebuild_replica(&mut self) {
        if self.last_id > 1 {
            self.replica.wipe();
        }
        self.last_id += 1;
        let primary = self.database();
        let (port, password, word) = (primary.port(), primary.password(), self.source_word());
        let (change, by_gtid) = match self.is_mariadb {
            true => ("CHANGE MASTER", "MASTER_USE_GTID = slave_pos"),
            false => {
                ("CHANGE REPLICATION SOURCE", "SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1")
            }
        };
        self.replica.reach("mysql").execute(&format!(
            "SET GLOBAL server_id = {}; {change} TO {word}_HOST = '127.0.0.1', {word}_PORT = {port},
                 {word}_USER = 'root', {word}_PASSWORD = '{password}', {by_gtid}; START REPLICA",
            self.last_id
        ));
        self.await_replay();
    }

    /// Has each commit wait, for as long as it takes, until the replica has it.
    #[track_caller]
    pub fn make_synchronous(&self) {
        let (primary, replica) = (self.database(), self.replica.reach("mysql"));
        if !self.is_mariadb {
            primary.execute("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'");
            replica.execute("INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'");
        }
        let (ours, theirs) =
            if self.is_mariadb { ("master", "slave") } else { ("source", "replica") };
        replica.execute(&format!(
            "STOP REPLICA; SET GLOBAL rpl_semi_sync_{theirs}_enabled = ON; START REPLICA"
        ));
        let set = format!("SET GLOBAL rpl_semi_sync_{ours}");
        primary.execute(&format!(
            "{set}_wait_point = AFTER_SYNC; {set}_timeout = 3600000; {set}_enabled = ON"
        ));
        let clients = format!("SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_{ours}_clients'");
        wait_until("the replica confirms commits", || {
            primary.session().named(&clients, "Value") == "1"
        });
        self.await_replay();
    }

    /// Waits until the replica has applied all that the primary has committed so far.
    #[track_caller]
    pub fn await_replay(&self) {
        let variable = if self.is_mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        self.await_gtids(&self.database().value(&format!("SELECT @@global.{variable}")));
    }

    /// Promotes the replica, once it has applied all that it has received.
    #[track_caller]
    pub fn promote(&mut self) {
        let mut replica = self.replica.reach("mysql").session();
        replica.execute("STOP REPLICA IO_THREAD");
        let received = if self.is_mariadb { "Gtid_IO_Pos" } else { "Retrieved_Gtid_Set" };
        self.await_gtids(&replica.named("SHOW REPLICA STATUS", received));
        replica.execute("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF");
        std::mem::swap(&mut self.primary, &mut self.replica);
    }

    #[track_caller]
    fn await_gtids(&self, gtids: &str) {
        let wait = if self.is_mariadb { "MASTER_GTID_WAIT" } else { "WAIT_FOR_EXECUTED_GTID_SET" };
        let answer = self.replica.reach("mysql").value(&format!("SELECT {wait}('{gtids}', 60)"));
        assert_eq!(answer, "0", "the replica has not reached {gtids}");
    }

    fn source_word(&self) -> &'static str {
        if self.is_mariadb { "MASTER" } else { "SOURCE" }
    }
}
