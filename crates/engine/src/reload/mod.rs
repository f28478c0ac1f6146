//! Requests to load tables again, which reach a pipeline through its target.
//!
//! A request lies in a [`Mailbox`] beside the checkpoint, which anyone may write without fencing
//! the pipeline. The pipeline deals with it in three steps:
//!
//! 1. The watcher sees it, and ends the attempt at a transaction boundary.
//! 2. The next attempt reads the mailbox after its claim, and gives the tables to the source as a
//!    reload. The commit that holds the source's plan also adds the request's id to the checkpoint.
//! 3. The watcher then removes the request from the mailbox.
//!
//! A crash before that commit leaves the request waiting, and after it the checkpoint says that it
//! has been taken. An id stays in the checkpoint until the request is seen to be gone.
//!
//! If the attempt fails before its first commit, nothing has changed. The next attempt goes without
//! the reload, and commits the error as the request's answer. If that attempt fails too, the request
//! was not at fault, and it goes on waiting.
//!
//! To ask for a reload, from a command or from the pipeline itself, call [`Requests::post`].

mod folder;
mod intake;
mod requests;
mod watcher;

use afterimage_model::Result;

pub use folder::FolderMailbox;
pub(crate) use intake::Intake;
pub(crate) use requests::Answers;
pub use requests::{Answer, Refusal, Request, Requests, check_patterns};
pub(crate) use watcher::Watcher;

/// A few small entries of text that a target keeps for one pipeline, apart from its commits. No
/// method takes a lease or a claim. After any error it is dropped.
pub trait Mailbox: Send {
    /// The text of every entry that was added before the call, and has not been removed.
    fn read(&mut self) -> Result<Vec<String>>;

    /// As [`Mailbox::read`], but it is called every second, and may miss an entry now and then.
    fn poll(&mut self) -> Result<Vec<String>> {
        self.read()
    }

    /// Adds an entry, durably. A key has only ASCII letters, digits and hyphens.
    fn add(&mut self, key: &str, text: &str) -> Result<()>;

    /// It is no error if there is no such entry.
    fn remove(&mut self, key: &str) -> Result<()>;

    /// Removes all the entries, and whatever was made to hold them.
    fn delete(&mut self) -> Result<()>;
}

/// Makes a fresh connection to a mailbox, on any thread.
pub type OpenMailbox = Box<dyn Fn() -> Result<Box<dyn Mailbox>> + Send>;
