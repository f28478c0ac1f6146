//! A throwaway certificate authority, and the one certificate that all servers present.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use afterimage_testbed::host::{command, output_of, paths};
use anyhow::Result;

/// The server is `localhost` and not 127.0.0.1, so that tests can see a name check fail.
const CONFIG: &str = "\
[req]
distinguished_name = subject

[subject]

[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash

[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature, keyEncipherment
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = DNS:localhost
";

const STEPS: [&str; 3] = [
    "req -config openssl.cnf -x509 -extensions ca -days 365 -subj /CN=afterimage-test-ca \
     -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt",
    "req -config openssl.cnf -subj /CN=localhost \
     -newkey rsa:2048 -nodes -keyout server.key -out server.csr",
    "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -set_serial 2 -days 365 -sha256 \
     -extfile openssl.cnf -extensions server -out server.crt",
];

/// Returns the path of the authority's certificate.
pub fn generate() -> Result<PathBuf> {
    let directory = paths::certificates();
    DirBuilder::new().mode(0o700).create(&directory)?;
    fs::write(directory.join("openssl.cnf"), CONFIG)?;
    for step in STEPS {
        output_of(command("openssl").current_dir(&directory).args(step.split(' ')))?;
    }
    Ok(directory.join("ca.crt"))
}
