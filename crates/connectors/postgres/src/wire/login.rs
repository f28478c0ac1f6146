//! The start of a connection, up to the first time that the server is ready.

use afterimage_model::{Error, ErrorKind, Remedy, Result};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{self, ChannelBinding, ScramSha256};
use postgres_protocol::message::frontend;

use super::error::io_error;
use super::frames::Frames;
use super::{BytesReader, INSUFFICIENT_PRIVILEGE, Mode, ServerError, identifier};
use crate::address::{Address, Preference};

const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

const PASSWORD_FIX: &str = "give the right user and password in the URL, PGPASSWORD or ~/.pgpass";

/// Returns the process id that the server announces. A pooler makes one up.
pub(super) fn log_in(frames: &mut Frames, address: &Address, mode: Mode) -> Result<u32> {
    let mut parameters = vec![
        ("user", address.user.as_str()),
        ("database", &address.database),
        ("client_encoding", "UTF8"),
        ("application_name", &address.application_name),
    ];
    if !address.options.is_empty() {
        parameters.push(("options", &address.options));
    }
    if mode == Mode::Replication {
        parameters.push(("replication", "database"));
    }
    frontend::startup_message(parameters, &mut frames.out).map_err(io_error)?;
    authenticate(frames, address)?;
    let mut process = 0;
    loop {
        match receive(frames, address)? {
            (b'K', key) => process = BytesReader(key).u32()?,
            (b'Z', _) => return frames.finish_login().map(|()| process).map_err(io_error),
            _ => {}
        }
    }
}

fn authenticate(frames: &mut Frames, address: &Address) -> Result<()> {
    let (method, challenge) = exchange(frames, address)?;
    let password = || {
        let missing = || Error::denied("the server asks for a password").fix(PASSWORD_FIX);
        address.server.password.as_deref().map(str::as_bytes).ok_or_else(missing)
    };
    match method {
        SASL => scram(frames, address, password()?, &challenge)?,
        _ if address.channel_binding == Preference::Require => return Err(no_channel_binding()),
        OK => return Ok(()),
        CLEARTEXT => frontend::password_message(password()?, &mut frames.out).map_err(io_error)?,
        MD5 => {
            let salt = BytesReader(&challenge).u32()?.to_be_bytes();
            let hash = md5_hash(address.user.as_bytes(), password()?, salt);
            frontend::password_message(hash.as_bytes(), &mut frames.out).map_err(io_error)?;
        }
        _ => {
            return Err(Error::new("the server asks for a kind of login that is not supported")
                .fix("allow scram-sha-256 or cert for this user in pg_hba.conf"));
        }
    }
    expect(frames, address, OK).map(drop)
}

fn scram(frames: &mut Frames, address: &Address, password: &[u8], mechanisms: &[u8]) -> Result<()> {
    let offers_binding =
        mechanisms.split(|&byte| byte == 0).any(|name| name == sasl::SCRAM_SHA_256_PLUS.as_bytes());
    let channel =
        frames.stream.channel_binding().filter(|_| address.channel_binding != Preference::Disable);
    let (mechanism, binding) = match channel {
        Some(hash) if offers_binding => {
            (sasl::SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
        }
        _ if address.channel_binding == Preference::Require => return Err(no_channel_binding()),
        Some(_) => (sasl::SCRAM_SHA_256, ChannelBinding::unrequested()),
        None => (sasl::SCRAM_SHA_256, ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password, binding);
    frontend::sasl_initial_response(mechanism, scram.message(), &mut frames.out)
        .map_err(io_error)?;
    scram.update(&expect(frames, address, SASL_CONTINUE)?).map_err(|_| unexpected_login_step())?;
    frontend::sasl_response(scram.message(), &mut frames.out).map_err(io_error)?;
    // This last step is the server's proof that it knows the password too.
    scram.finish(&expect(frames, address, SASL_FINAL)?).map_err(|_| unexpected_login_step())
}

fn expect(frames: &mut Frames, address: &Address, step: u32) -> Result<Vec<u8>> {
    let (actual, data) = exchange(frames, address)?;
    if actual == step { Ok(data) } else { Err(unexpected_login_step()) }
}

/// Sends what is queued, and returns the server's next step with its data.
fn exchange(frames: &mut Frames, address: &Address) -> Result<(u32, Vec<u8>)> {
    frames.send()?;
    let (b'R', body) = receive(frames, address)? else { return Err(unexpected_login_step()) };
    let mut body = BytesReader(body);
    Ok((body.u32()?, body.0.to_vec()))
}

fn receive<'a>(frames: &'a mut Frames, address: &Address) -> Result<(u8, &'a [u8])> {
    let (tag, body) = frames.receive()?;
    if tag != b'E' {
        return Ok((tag, body));
    }
    let mut error = ServerError::parse(body)?;
    let user = identifier(&address.user);
    error.hint = match error.code.as_str() {
        "28P01" => Some(PASSWORD_FIX.into()),
        _ if error.pooler_kind() == Some(ErrorKind::Denied) => Some(PASSWORD_FIX.into()),
        _ if error.pooler_kind() == Some(ErrorKind::Fatal) => Some(
            "check the URL against the pooler's configuration; a source needs no pooler".into(),
        ),
        "28000" => Some("check the user's name, and that pg_hba.conf lets it in from here".into()),
        "3D000" => Some(Remedy::sql(format!("CREATE DATABASE {};", identifier(&address.database)))),
        // A lack of CONNECT has the same SQLSTATE, so only the server's text tells them apart.
        INSUFFICIENT_PRIVILEGE if error.message.contains("sender") => {
            Some(Remedy::sql(format!("ALTER ROLE {user} REPLICATION;")))
        }
        _ => error.hint,
    };
    Err(error.into())
}

fn no_channel_binding() -> Error {
    Error::new("the server does not bind the login to the TLS channel")
        .fix("turn on TLS and scram-sha-256 at the server, or leave out channel_binding=require")
}

fn unexpected_login_step() -> Error {
    Error::new("the server did not complete the login as PostgreSQL does")
        .fix("check that the URL leads to the right server")
}
