//! How much workers speed up a load of many small tables, between servers that are far away.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use afterimage_testbed::{Database, unique};
use anyhow::{Result, ensure};

use super::arena::Arena;
use super::measure;
use super::race::{Attempt, Contender, Race};
use super::workload::{self, Tables};

pub const TABLES: Tables = Tables { count: 200, rows: 20_000 };
const ROUND_TRIP: Duration = Duration::from_millis(20);
const ONE: &str = "1 worker";

pub fn run(arena: &Arena, race: &Race) -> Result<()> {
    let source = &arena.source.database();
    let load = |workers: u32| -> Result<Attempt> {
        let copy = arena.target.database();
        let (from, to) = (from_afar(source)?, from_afar(&copy)?);
        let mut program = arena.afterimage(&["replicate", &from, &to, "--once"]);
        program.args(["--name", &unique("bench"), "--set", &format!("load.workers={workers}")]);
        Ok(Box::new(move || {
            let measured = measure::program(&mut program)?;
            ensure!(workload::digest(&copy) == workload::digest(source), "the copy differs");
            Ok(measured)
        }))
    };
    let contenders =
        [Contender::new(ONE, || load(1)), Contender::new("4 workers", || load(4)).against(ONE)];
    race.run(&contenders, || TABLES.fill(source))
}

/// The database's URL through a relay that delays every byte, and lasts as long as this process.
fn from_afar(database: &Database) -> Result<String> {
    let (listener, port) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, database.port());
    let url = database
        .url()
        .replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr()?.port()));
    thread::spawn(move || -> Result<()> {
        for client in listener.incoming() {
            let (client, server) = (client?, TcpStream::connect((Ipv4Addr::LOCALHOST, port))?);
            delay(client.try_clone()?, server.try_clone()?)?;
            delay(server, client)?;
        }
        Ok(())
    });
    Ok(url)
}

fn delay(mut from: TcpStream, mut to: TcpStream) -> Result<()> {
    to.set_nodelay(true)?;
    let (sent, on_the_way) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sent.send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec())).is_ok()
        {
        }
    });
    thread::spawn(move || {
        for (due, bytes) in on_the_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
