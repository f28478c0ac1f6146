//! Which type of record is which segment, and which is whose child.

use afterimage_copybook::SequenceField;
use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};

use super::layouts::RecordType;
use super::names::{Naming, same_name};
use super::plan::SegmentName;
use super::planner::Strangers;
use super::settings::{PARENT, SEGMENT};
use super::sources::{Database, Sources, stem};

/// IMS allows no more.
pub const MAX_LEVELS: usize = 15;

/// A type's place in the hierarchy.
#[derive(Clone, Default)]
pub struct Position {
    pub parent: Option<usize>,
    pub segment: Option<SegmentName>,
    pub sequence_field: Option<SequenceField>,
    pub has_children: bool,
    /// How many ancestors it has.
    pub depth: usize,
}

struct Hierarchy<'a> {
    sources: &'a Sources,
    types: &'a [RecordType],
    positions: Vec<Position>,
}

/// One for each of `types`.
pub fn positions(
    sources: &Sources,
    types: &[RecordType],
    settings: &Settings,
    strangers: Strangers,
) -> Result<Vec<Position>> {
    let mut hierarchy =
        Hierarchy { sources, types, positions: vec![Position::default(); types.len()] };
    let mut stated = Vec::new();
    for (segment, record) in pairs(settings, &SEGMENT)? {
        stated.extend(hierarchy.named(record, &SEGMENT, strangers)?.map(|it| (segment, it)));
    }
    for database in &sources.databases {
        hierarchy.follow(database, &stated)?;
    }
    hierarchy.name_other_segments(&stated)?;
    for (child, parent) in pairs(settings, &PARENT)? {
        let [child, parent] = [child, parent].map(|it| hierarchy.named(it, &PARENT, strangers));
        if let (Some(child), Some(parent)) = (child?, parent?) {
            hierarchy.adopt(child, parent)?;
        }
    }
    hierarchy.measure_depths()?;
    Ok(hierarchy.positions)
}

pub fn pairs<'a>(settings: &'a Settings, setting: &Setting) -> Result<Vec<(&'a str, &'a str)>> {
    let pair = |text: &'a str| {
        let pair = text.split_once('=').map(|(left, right)| (left.trim(), right.trim()));
        pair.filter(|(left, right)| !left.is_empty() && !right.is_empty()).ok_or_else(|| {
            Error::usage(format!("{} cannot be {text:?}", setting.key))
                .fix(format!("write {}", setting.placeholder()))
        })
    };
    settings.list(setting).into_iter().map(pair).collect()
}

impl Hierarchy<'_> {
    /// The only type with this name for its table, else for its layout, its alias, its 01 level or its file.
    fn find(&self, name: &str) -> Option<usize> {
        let source = |it: &RecordType| &self.sources.records[it.source];
        let namings: [Naming<RecordType>; 5] = [
            &|it| Some(it.table.clone()),
            &|it| it.layout.clone(),
            &|it| source(it).alias.clone(),
            &|it| Some(source(it).name()),
            &|it| Some(stem(&source(it).file).to_owned()),
        ];
        namings.into_iter().find_map(|naming| {
            let is_named =
                |it: &usize| naming(&self.types[*it]).is_some_and(|it| same_name(&it, name));
            crate::names::only((0..self.types.len()).filter(is_named))
        })
    }

    fn named(&self, name: &str, setting: &Setting, strangers: Strangers) -> Result<Option<usize>> {
        match self.find(name) {
            None if strangers == Strangers::Refused => {
                Err(Error::usage(format!("{} names {name}, which is no record", setting.key)).fix(
                    format!(
                        "choose among {}, or give a layout a table with cobol.layout='{name} AS {name} WHEN …'",
                        self.tables()
                    ),
                ))
            }
            found => Ok(found),
        }
    }

    fn tables(&self) -> String {
        Vec::from_iter(self.types.iter().map(|it| it.table.as_str())).join(", ")
    }

    /// The types that describe a segment: by the setting, else by `FOR SEGMENT`, else by their name.
    fn describing(
        &self,
        segment: &str,
        database: &Database,
        stated: &[(&str, usize)],
    ) -> Vec<usize> {
        let qualified = format!("{}.{segment}", database.dbd.name);
        let is_meant = |name: &str| same_name(name, segment) || same_name(name, &qualified);
        let by_setting = Vec::from_iter(stated.iter().filter(|it| is_meant(it.0)).map(|it| it.1));
        let source = |it: usize| &self.sources.records[self.types[it].source];
        let is_described = |&it: &usize| {
            source(it).segment.as_deref().is_some_and(is_meant)
                && source(it).database.as_deref().is_none_or(|name| database.is_named(name))
        };
        let by_description = Vec::from_iter((0..self.types.len()).filter(is_described));
        let is_free =
            |&it: &usize| source(it).segment.is_none() && stated.iter().all(|s| s.1 != it);
        let by_name = Vec::from_iter(self.find(segment).filter(is_free));
        [by_setting, by_description].into_iter().find(|it| !it.is_empty()).unwrap_or(by_name)
    }

    fn follow(&mut self, database: &Database, stated: &[(&str, usize)]) -> Result<()> {
        let Database { dbd, file, .. } = database;
        let described = dbd.segments.iter().map(|it| self.describing(&it.name, database, stated));
        let described = Vec::from_iter(described);
        let tables = self.tables();
        let undescribed = |segment: usize| {
            let (name, line) = (&dbd.segments[segment].name, dbd.segments[segment].line);
            let choice =
                if tables.is_empty() { String::new() } else { format!(", which has {tables}") };
            Error::usage(format!("the segment {name} needs one record to describe it"))
                .at(format!("{file}:{line}"))
                .fix(format!(
                    "give its copybook with --schema{choice}, and name its record with {}={name}=RECORD",
                    SEGMENT.key
                ))
        };
        if !described.is_empty() && described.iter().all(Vec::is_empty) {
            return Err(undescribed(0));
        }
        for (segment, types) in dbd.segments.iter().zip(&described) {
            for &own in types {
                let name =
                    SegmentName { database: dbd.name.clone(), segment: segment.name.clone() };
                if let Some(other) = self.positions[own].segment.replace(name) {
                    let (table, first, second) =
                        (&self.types[own].table, other.segment, &segment.name);
                    return Err(Error::usage(format!(
                        "{table} describes both {first} and {second}"
                    ))
                    .at(format!("{file}:{}", segment.line))
                    .fix("give each segment a record, or a layout with a table, of its own"));
                }
                self.positions[own].sequence_field.clone_from(&segment.sequence_field);
                match segment.parent.map(|parent| (parent, &described[parent][..])) {
                    None => {}
                    Some((_, &[parent])) => self.adopt(own, parent)?,
                    Some((parent, _)) => return Err(undescribed(parent)),
                }
            }
        }
        Ok(())
    }

    /// With no DBD, a segment's name still says where its records go. With one, it must be in there.
    fn name_other_segments(&mut self, stated: &[(&str, usize)]) -> Result<()> {
        for (own, position) in self.positions.iter_mut().enumerate() {
            let source = &self.sources.records[self.types[own].source];
            let name =
                stated.iter().find(|it| it.1 == own).map(|it| it.0).or(source.segment.as_deref());
            let Some(name) = name.filter(|_| position.segment.is_none()) else { continue };
            if !self.sources.databases.is_empty() {
                let database =
                    source.database.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                let table = &self.types[own].table;
                return Err(Error::usage(format!(
                    "no DBD has a segment {name}{database}, for {table}"
                ))
                .fix("spell the segment and the database as the DBD does"));
            }
            let database = source.database.clone().unwrap_or_default();
            position.segment = Some(SegmentName { database, segment: name.to_owned() });
        }
        Ok(())
    }

    fn adopt(&mut self, child: usize, parent: usize) -> Result<()> {
        self.positions[parent].has_children = true;
        match self.positions[child].parent.replace(parent) {
            Some(other) if other != parent => {
                let [child, first, second] = [child, other, parent].map(|it| &self.types[it].table);
                Err(Error::usage(format!("{child} is the child of both {first} and {second}"))
                    .fix(format!("correct {}", PARENT.key)))
            }
            _ => Ok(()),
        }
    }

    fn measure_depths(&mut self) -> Result<()> {
        for own in 0..self.positions.len() {
            let parent = |&it: &usize| self.positions[it].parent;
            let depth = std::iter::successors(parent(&own), parent).take(MAX_LEVELS).count();
            if depth == MAX_LEVELS {
                let table = &self.types[own].table;
                return Err(Error::usage(format!(
                    "the ancestors of {table} form a circle, or more than {MAX_LEVELS} levels"
                ))
                .fix(format!("correct {}", PARENT.key)));
            }
            self.positions[own].depth = depth;
        }
        Ok(())
    }
}

impl Database {
    fn is_named(&self, name: &str) -> bool {
        self.alias.iter().chain([&self.dbd.name]).any(|it| same_name(it, name))
    }
}
