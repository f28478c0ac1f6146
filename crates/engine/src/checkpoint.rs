//! The checkpoint: everything that a pipeline knows about itself.
//!
//! It is a flat map from keys to text, so that a target needs to store nothing else, and a commit
//! writes only the entries that changed however many tables there are. Each part of the program
//! declares its own entries as a [`Key`] or a [`KeyFamily`], which fixes the type of their values.
//!
//! Each such owner also has its own [`KeyOwner::version`], so that one can change what it stores
//! without a new format for all. The version is part of the stored key: version 1 has the bare
//! name (`position`, `table/orders`), and later ones add it (`position@2`, `table@2/orders`). An
//! entry of another version is refused, and never taken to be missing.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Bound;

use afterimage_model::message::DecoderState;
use afterimage_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::LoadTotals;
use crate::reload::Answers;

/// An entry to set, or with `None` to delete. No entry is empty.
pub type Update = (String, Option<String>);
pub type Updates = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint(BTreeMap<String, String>);

/// A part of the program that keeps entries in the checkpoint.
#[derive(Clone, Copy)]
pub struct KeyOwner {
    /// For messages, such as "the PostgreSQL source".
    pub name: &'static str,
    pub version: u32,
}

/// One entry, whose value is a `T`.
pub struct Key<T> {
    owner: KeyOwner,
    name: &'static str,
    value: PhantomData<fn() -> T>,
}

/// Entries whose values are `T`s, one for each table, partition or file.
pub struct KeyFamily<T> {
    stem: Key<T>,
    separator: &'static str,
}

/// What an entry can hold: [`PlainText`], or anything that serde can write as JSON.
pub trait EntryValue: Sized {
    fn encode(&self) -> String;
    fn decode(text: &str) -> serde_json::Result<Self>;
}

/// Text that is stored as it is, with no quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainText(pub String);

impl EntryValue for PlainText {
    fn encode(&self) -> String {
        self.0.clone()
    }

    fn decode(text: &str) -> serde_json::Result<Self> {
        Ok(Self(text.to_owned()))
    }
}

impl<T: Serialize + DeserializeOwned> EntryValue for T {
    fn encode(&self) -> String {
        to_json(self)
    }

    fn decode(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

impl<T: EntryValue> Key<T> {
    pub const fn new(owner: KeyOwner, name: &'static str) -> Self {
        Self { owner, name, value: PhantomData }
    }

    /// The key as it is stored.
    pub fn stored(&self) -> String {
        match self.owner.version {
            1 => self.name.to_owned(),
            version => format!("{}@{version}", self.name),
        }
    }

    pub fn set(&self, value: &T) -> Update {
        (self.stored(), Some(value.encode()))
    }

    pub fn delete(&self) -> Update {
        (self.stored(), None)
    }
}

impl<T: EntryValue> KeyFamily<T> {
    /// `prefix` ends with the character that separates it from a member's id, as in `table/`.
    pub const fn new(owner: KeyOwner, prefix: &'static str) -> Self {
        let (stem, separator) = prefix.split_at(prefix.len() - 1);
        Self { stem: Key::new(owner, stem), separator }
    }

    /// A member's key as it is stored.
    pub fn stored(&self, id: &str) -> String {
        self.stem.stored() + self.separator + id
    }

    pub fn set(&self, id: &str, value: &T) -> Update {
        (self.stored(id), Some(value.encode()))
    }

    pub fn delete(&self, id: &str) -> Update {
        (self.stored(id), None)
    }
}

/// The entry that says whose checkpoint this is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub format: u32,
    /// A GUID made when the pipeline first ran.
    pub id: String,
    pub source: String,
    pub target: String,
}

/// The version of the map as a whole, and of the way that targets store it.
pub(crate) const FORMAT: u32 = 1;

pub(crate) const ENGINE: KeyOwner = KeyOwner { name: "the engine", version: 1 };
pub(crate) const IDENTITY: Key<Identity> = Key::new(ENGINE, "pipeline");
/// The id of the run that committed last.
pub(crate) const RUN: Key<PlainText> = Key::new(ENGINE, "run");
/// The id of that run's attempt. Each claim of the target begins one.
pub(crate) const ATTEMPT: Key<PlainText> = Key::new(ENGINE, "attempt");
/// The number of the last record that was parked.
pub(crate) const LAST_PARKED: Key<u64> = Key::new(ENGINE, "parked");
/// The answers to the reload requests that may still be in the mailbox.
pub(crate) const RELOAD_ANSWERS: Key<Answers> = Key::new(ENGINE, "reloads");
/// How far an unfinished load has come, for `status`. Nothing resumes from it.
pub(crate) const LOAD_TOTALS: Key<LoadTotals> = Key::new(ENGINE, "load");
/// What the rules and script last committed. It is there whenever the pipeline has any.
pub const TRANSFORM_STATE: Key<PlainText> = Key::new(ENGINE, "transform");
/// What a feed's decoder has learned. A parked message is read with it too.
pub const DECODER_STATE: KeyFamily<PlainText> = KeyFamily::new(ENGINE, "decoder/");

impl Checkpoint {
    pub fn read<T: EntryValue>(&self, key: &Key<T>) -> Result<Option<T>> {
        self.check_version(key, self.0.contains_key(key.name))?;
        self.decode(&key.stored())
    }

    pub fn read_member<T: EntryValue>(&self, family: &KeyFamily<T>, id: &str) -> Result<Option<T>> {
        self.check_family_version(family)?;
        self.decode(&family.stored(id))
    }

    /// Every member of the family, with its id.
    pub fn read_all<T: EntryValue>(&self, family: &KeyFamily<T>) -> Result<Vec<(&str, T)>> {
        self.check_family_version(family)?;
        let prefix = family.stored("");
        let members = self.starting_with(&prefix);
        members.map(|(key, text)| Ok((&key[prefix.len()..], decode(key, text)?))).collect()
    }

    fn decode<T: EntryValue>(&self, key: &str) -> Result<Option<T>> {
        self.0.get(key).map(|text| decode(key, text)).transpose()
    }

    fn starting_with<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let later = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        later.take_while(move |(key, _)| key.starts_with(prefix)).map(|(k, v)| (&**k, &**v))
    }

    fn check_family_version<T>(&self, family: &KeyFamily<T>) -> Result<()> {
        let bare = format!("{}{}", family.stem.name, family.separator);
        self.check_version(&family.stem, self.starting_with(&bare).next().is_some())
    }

    /// An owner's entries change their version in one commit, so the first tells for them all.
    fn check_version<T>(&self, key: &Key<T>, has_bare_name: bool) -> Result<()> {
        let (KeyOwner { name: owner, version }, marked) = (key.owner, format!("{}@", key.name));
        let stated = self.starting_with(&marked).next().and_then(|(stored, _)| {
            stored[marked.len()..].split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        });
        match stated.or(has_bare_name.then_some(1)) {
            Some(found) if found != version => Err(Error::new(format!(
                "{owner} has version {found} of its entries in the checkpoint, and this program \
                 reads version {version}"
            ))
            .fix("run the version of afterimage that wrote it")),
            _ => Ok(()),
        }
    }

    /// Every entry as it is stored, for a target to write.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.starting_with("")
    }

    pub fn update(&mut self, updates: impl IntoIterator<Item = Update>) {
        for (key, value) in updates {
            match value {
                Some(value) => self.0.insert(key, value),
                None => self.0.remove(&key),
            };
        }
    }

    /// The pipeline's GUID. The checkpoint that a run starts from always has one.
    pub fn pipeline_id(&self) -> Result<Option<String>> {
        Ok(self.identity()?.map(|identity| identity.id))
    }

    /// The [identity](crate::SourceInfo::identity) of the source that it is tied to.
    pub fn source_identity(&self) -> Result<Option<String>> {
        Ok(self.identity()?.map(|identity| identity.source))
    }

    /// The id of the run that committed last.
    pub fn run_id(&self) -> Result<Option<String>> {
        Ok(self.read(&RUN)?.map(|id| id.0))
    }

    /// What the rules and script last committed, if the pipeline has any.
    pub fn transform_state(&self) -> Result<Option<String>> {
        Ok(self.read(&TRANSFORM_STATE)?.map(|state| state.0))
    }

    pub fn decoder_state(&self) -> Result<DecoderState> {
        let entries = self.read_all(&DECODER_STATE)?.into_iter();
        Ok(entries.map(|(name, value)| (name.to_owned(), value.0)).collect())
    }

    /// The progress of the load that was unfinished at the last commit.
    pub fn load_totals(&self) -> Result<Option<LoadTotals>> {
        self.read(&LOAD_TOTALS)
    }

    /// Whether anything has ever been parked.
    pub fn has_parked(&self) -> Result<bool> {
        Ok(self.read(&LAST_PARKED)?.is_some())
    }

    pub(crate) fn identity(&self) -> Result<Option<Identity>> {
        #[derive(Serialize, Deserialize)]
        struct Versioned {
            format: u32,
        }
        match self.decode(IDENTITY.name)? {
            Some(Versioned { format }) if format > FORMAT => Err(Error::new(format!(
                "the checkpoint has format {format}, and this version reads up to {FORMAT}"
            ))
            .fix("run the newer version of afterimage that wrote it")),
            _ => self.read(&IDENTITY),
        }
    }
}

impl FromIterator<(String, String)> for Checkpoint {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

/// JSON text, for a value whose maps have only text as keys.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value has no map keys but text")
}

fn decode<T: EntryValue>(key: &str, text: &str) -> Result<T> {
    T::decode(text).map_err(|error| {
        Error::new(format!("the checkpoint's entry {key} is damaged: {error}"))
            .fix("restore the target from a backup, or start again after `afterimage remove`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(version: u32) -> (Key<u64>, KeyFamily<PlainText>) {
        let owner = KeyOwner { name: "the source", version };
        (Key::new(owner, "position"), KeyFamily::new(owner, "table/"))
    }

    fn written_by(version: u32) -> Checkpoint {
        let ((position, tables), mut checkpoint) = (keys(version), Checkpoint::default());
        checkpoint.update([position.set(&7), tables.set("a@2/b", &PlainText("x".into()))]);
        checkpoint.update([RUN.set(&PlainText("r".into()))]);
        checkpoint
    }

    #[test]
    fn only_versions_after_the_first_show_in_the_stored_keys() {
        let first = [("position", "7"), ("run", "r"), ("table/a@2/b", "x")];
        assert_eq!(Vec::from_iter(written_by(1).entries()), first);
        let second = [("position@2", "7"), ("run", "r"), ("table@2/a@2/b", "x")];
        assert_eq!(Vec::from_iter(written_by(2).entries()), second);
    }

    #[test]
    fn an_owner_reads_its_own_version_and_refuses_every_other() {
        for (writer, reader) in [1, 2, 12].into_iter().flat_map(|w| [1, 2, 12].map(|r| (w, r))) {
            let (checkpoint, (position, tables)) = (written_by(writer), keys(reader));
            if writer == reader {
                assert_eq!(checkpoint.read(&position), Ok(Some(7)));
                assert_eq!(
                    checkpoint.read_all(&tables),
                    Ok(vec![("a@2/b", PlainText("x".into()))])
                );
            } else {
                assert!(checkpoint.read(&position).is_err(), "{writer} read as {reader}");
                assert!(checkpoint.read_all(&tables).is_err(), "{writer} read as {reader}");
                assert!(checkpoint.read_member(&tables, "other").is_err());
            }
            assert_eq!(checkpoint.read(&RUN), Ok(Some(PlainText("r".into()))));
        }
    }
}
