//! The header tags, and which of them a feed has under which names.

use afterimage_model::{Error, Origin, Result};
use afterimage_settings::Settings;

use super::record::BLANK;
use super::settings::METADATA;
use super::{AFTER_IMAGE, BEFORE_IMAGE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    ChangeOp,
    ObjectName,
    Alias,
    Stck,
    Timestamp,
    Seq,
    Uow,
    Region,
    Userid,
    Program,
    Psb,
    TxnName,
    UserData,
}

pub const NAMES: [(&str, Tag); 14] = [
    ("change_op", Tag::ChangeOp),
    ("object_name", Tag::ObjectName),
    ("change_object", Tag::ObjectName),
    ("alias", Tag::Alias),
    ("stck", Tag::Stck),
    ("timestamp", Tag::Timestamp),
    ("seq", Tag::Seq),
    ("uow", Tag::Uow),
    ("region", Tag::Region),
    ("userid", Tag::Userid),
    ("program", Tag::Program),
    ("psb", Tag::Psb),
    ("txn_name", Tag::TxnName),
    ("user_data", Tag::UserData),
];

impl Tag {
    pub fn named(name: &str) -> Option<(&'static str, Self)> {
        NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    /// The value of a tag that tells who made a transaction. It is blank for any other tag.
    pub fn in_origin(self, origin: Option<&Origin>) -> &str {
        let text = match (self, origin) {
            (Tag::Userid, Some(origin)) => &origin.user,
            (Tag::Program, Some(origin)) => &origin.program,
            (Tag::TxnName, Some(origin)) => &origin.name,
            (Tag::Region, Some(origin)) => &origin.region,
            (Tag::Psb, Some(origin)) => &origin.psb,
            _ => "",
        };
        if text.is_empty() { BLANK } else { text }
    }
}

/// The chosen tags in order, each with its name in a record.
pub struct Metadata(Vec<(Tag, String)>);

impl Metadata {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut chosen: Vec<(Tag, String)> = Vec::new();
        for item in settings.list(&METADATA) {
            let (tag, name) = parse(item).map_err(|error| error.at(METADATA.key))?;
            let is_taken = [AFTER_IMAGE, BEFORE_IMAGE].contains(&&*name)
                || chosen.iter().any(|other| other.0 == tag || other.1 == name);
            if is_taken {
                return Err(Error::usage(format!("{item:?} repeats a tag or a name"))
                    .at(METADATA.key)
                    .fix("list each tag once, under a name of its own"));
            }
            chosen.push((tag, name));
        }
        Ok(Self(chosen))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Tag, &str)> {
        self.0.iter().map(|(tag, name)| (*tag, &**name))
    }

    /// The tag that a record's member holds. A tag is known by its own name too.
    pub fn tag_of(&self, member: &str) -> Option<Tag> {
        let chosen = self.iter().find(|(_, name)| name.eq_ignore_ascii_case(member));
        chosen.map(|(tag, _)| tag).or_else(|| Some(Tag::named(member)?.1))
    }
}

fn parse(item: &str) -> Result<(Tag, String)> {
    let (word, alias) = match item.split_whitespace().collect::<Vec<_>>()[..] {
        [word] => (word, None),
        [word, keyword, alias] if keyword.eq_ignore_ascii_case("as") => (word, Some(alias)),
        _ => {
            return Err(Error::usage(format!("cannot read {item:?}"))
                .fix("write TAG or TAG AS NAME, with commas between them"));
        }
    };
    let (name, tag) = Tag::named(word).ok_or_else(|| {
        Error::usage(format!("there is no tag named {word}"))
            .fix(format!("choose among {}", NAMES.map(|(name, _)| name).join(", ")))
    })?;
    Ok((tag, alias.unwrap_or(name).to_owned()))
}
