//! Reads and decompresses on a thread of its own, so that a silent pipe blocks nobody.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

const BLOCK_BYTES: usize = 256 * 1024;

/// An empty block is the end.
pub(crate) type Blocks = Receiver<io::Result<Vec<u8>>>;

/// Reads at most `limit` bytes of the file.
pub(crate) fn read(path: &Path, limit: u64) -> Blocks {
    let (sender, blocks) = sync_channel(4);
    let path = PathBuf::from(path);
    std::thread::spawn(move || {
        // Sending fails only when nobody wants the rest.
        let _ = sender.send(pump(&path, limit, &sender).map(|()| Vec::new()));
    });
    blocks
}

fn pump(path: &Path, limit: u64, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut input = open(path, limit)?;
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match input.read(&mut block) {
            Ok(count) if count > 0 && sender.send(Ok(block[..count].to_vec())).is_ok() => {}
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// The first `limit` bytes of the file, decompressed.
pub(crate) fn open(path: &Path, limit: u64) -> io::Result<Box<dyn Read + Send>> {
    match path == "-" {
        true => decompressed(io::stdin().take(limit)),
        false => decompressed(File::open(path)?.take(limit)),
    }
}

/// The first bytes tell the compression, and not the name, so that it works on a pipe.
fn decompressed(mut raw: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut magic = Vec::new();
    raw.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(raw);
    Ok(match magic[..] {
        [0x1f, 0x8b, 0x08, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    })
}
