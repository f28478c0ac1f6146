//! The types of record that the copybooks and `cobol.layout` give, each with the layouts that it reads.
//!
//! An item and those that redefine it are rivals, and so are all the 01 levels. Of rivals that no
//! setting names, the first is read. A layout with a table of its own makes a type of record of its
//! own: the whole 01 level, with that layout and none of its rivals.

use std::collections::BTreeMap;

use afterimage_copybook::Item;
use afterimage_model::{Conditions, Result};
use afterimage_settings::Settings;

use super::guard::Guard;
use super::items::{Path, find, first_field, is_layout, item_at, member_name};
use super::layout_setting::{LayoutSetting, When};
use super::names::{column_name, same_name};
use super::plan::Node;
use super::planner::Strangers;
use super::settings::LAYOUT;
use super::sources::Sources;

pub struct RecordType {
    /// A position among the sources' records.
    pub source: usize,
    pub table: String,
    /// The layout that has this table for its own, if that is no 01 level.
    pub layout: Option<String>,
    /// It has no columns yet.
    pub root: Node,
    pub notices: Vec<String>,
}

pub struct Layouts<'a> {
    sources: &'a Sources,
    named: Vec<Layout<'a>>,
    /// Whether `*` asks for every layout among the rivals that no other value names.
    reads_all: bool,
    pub skip: Guard,
}

struct Layout<'a> {
    setting: LayoutSetting<'a>,
    record: usize,
    path: Path,
    rivalry: Rivalry,
    guard: Guard,
}

/// The record and the path of the first of some rivals. `None` for the 01 levels.
type Rivalry = Option<(usize, Path)>;

/// A type of record that may yet be split into several.
#[derive(Clone)]
struct Draft {
    record: usize,
    table: String,
    layout: Option<String>,
    guard: Guard,
    /// The named layouts that remain, among the rivals by which it has been split.
    kept: BTreeMap<Rivalry, Vec<usize>>,
}

impl<'a> Layouts<'a> {
    pub fn new(
        sources: &'a Sources,
        settings: &'a Settings,
        conditions: Option<&dyn Conditions>,
        strangers: Strangers,
    ) -> Result<Self> {
        let mut layouts = Self { sources, named: Vec::new(), reads_all: false, skip: Guard::Never };
        let records = Vec::from_iter(sources.records.iter().map(|record| &record.item));
        let mut skips = Vec::new();
        for text in settings.list(&LAYOUT) {
            let setting = LayoutSetting::parse(text)?;
            match (setting.item, setting.table, setting.when) {
                ("*", None, When::Unsaid) => layouts.reads_all = true,
                (item, None, When::Condition(condition)) if same_name(item, "SKIP") => {
                    if strangers == Strangers::Refused {
                        skips.push(setting.compile(condition, &records, &[], conditions)?);
                    }
                }
                _ => layouts.add(setting, conditions, strangers)?,
            }
        }
        layouts.skip = Guard::any_of(skips);
        layouts.settle_guards()?;
        Ok(layouts)
    }

    fn add(
        &mut self,
        setting: LayoutSetting<'a>,
        conditions: Option<&dyn Conditions>,
        strangers: Strangers,
    ) -> Result<()> {
        let Some((record, path)) = self.locate(&setting, strangers)? else { return Ok(()) };
        let root = &self.sources.records[record].item;
        let rivalry = path.split_last().map(|(&position, group)| {
            (record, [group, &[item_at(root, &path).redefines.unwrap_or(position)]].concat())
        });
        let guard = match setting.when {
            When::Condition(condition) => {
                let others = self.sources.records.iter().map(|it| &it.item);
                let records = [root].into_iter().chain(others.filter(|_| path.is_empty()));
                setting.compile(condition, &Vec::from_iter(records), &path, conditions)?
            }
            _ => Guard::Always,
        };
        let is_in_array =
            (0..path.len()).any(|depth| item_at(root, &path[..depth]).occurs.is_some());
        if setting.table.is_some() && is_in_array {
            let message = format!("{} is in an array, so it cannot have a table", setting.item);
            return Err(setting.error(message, "leave out AS: its columns go with the array's"));
        }
        let is_repeat =
            |it: &Layout| (it.record, &it.path, it.setting.table) == (record, &path, setting.table);
        if self.named.iter().any(is_repeat) {
            let message = format!("{} is named twice", setting.item);
            return Err(setting.error(message, "join its conditions with OR"));
        }
        self.named.push(Layout { setting, record, path, rivalry, guard });
        Ok(())
    }

    fn locate(
        &self,
        setting: &LayoutSetting,
        strangers: Strangers,
    ) -> Result<Option<(usize, Path)>> {
        let (name, records) = (setting.item, &self.sources.records);
        let mut found = Vec::new();
        for (position, record) in records.iter().enumerate() {
            if record.alias.as_ref().is_some_and(|alias| same_name(alias, name)) {
                return Ok(Some((position, Path::new())));
            }
            found.extend(find(&record.item, name).into_iter().map(|path| (position, path)));
        }
        let is_known = !found.is_empty();
        found.retain(|(record, path)| is_layout(&records[*record].item, path));
        let place = |(record, path): &(usize, Path)| &item_at(&records[*record].item, path).place;
        let (message, fix) = match &found[..] {
            [_] => return Ok(found.pop()),
            [] if strangers == Strangers::Ignored => return Ok(None),
            [] if is_known => (
                format!("{name} is no 01 level, and shares its bytes with no other item"),
                "name an item that redefines another, or is redefined".to_owned(),
            ),
            [] => (format!("no copybook has an item {name}"), "check its spelling".to_owned()),
            [first, second, ..] => (
                format!("{name} could be the item at {} or at {}", place(first), place(second)),
                format!("put its group in front: GROUP.{name}"),
            ),
        };
        Err(setting.error(message, fix))
    }

    /// Gives `OTHERWISE` its meaning, once all its rivals are known.
    fn settle_guards(&mut self) -> Result<()> {
        for position in 0..self.named.len() {
            let Layout { setting, rivalry, .. } = &self.named[position];
            let rivals = self.named.iter().filter(|it| it.rivalry == *rivalry);
            let tested = rivals.filter(|it| matches!(it.setting.when, When::Condition(_)));
            let tests = Vec::from_iter(tested.map(|it| it.guard.clone()));
            match setting.when {
                _ if tests.is_empty() => {}
                When::Otherwise => self.named[position].guard = Guard::NoneOf(tests),
                When::Unsaid => {
                    return Err(setting.error(
                        format!("{} has no condition, though another layout has", setting.item),
                        "add OTHERWISE to read it where no other is read, or ALWAYS",
                    ));
                }
                When::Always | When::Condition(_) => {}
            }
        }
        Ok(())
    }

    /// Every type of record, and the notice of the 01 levels that an extract is not read with.
    pub fn record_types(&self) -> Result<(Vec<RecordType>, Vec<String>)> {
        let are_named = self.named.iter().any(|layout| layout.path.is_empty());
        let usual = self.named.first().map_or(0, |layout| layout.record);
        let (mut types, mut unread) = (Vec::new(), Vec::new());
        for record in 0..self.sources.records.len() {
            let is_usual = !are_named && record == usual;
            let guard = if is_usual { Guard::Always } else { Guard::Never };
            let table = self.sources.table_name(record);
            if !are_named && !is_usual {
                unread.push(table.clone());
            }
            let whole = Draft { record, table, layout: None, guard, kept: BTreeMap::new() };
            let mut named =
                self.named.iter().filter(|it| it.record == record && it.path.is_empty());
            if named.clone().next().is_none() {
                self.split(whole, &mut types)?;
                continue;
            }
            named.try_for_each(|Layout { setting, guard, .. }| {
                let table = setting.table.map_or_else(|| whole.table.clone(), column_name);
                self.split(Draft { table, guard: guard.clone(), ..whole.clone() }, &mut types)
            })?;
        }
        let notice = (!unread.is_empty()).then(|| {
            unread_notice(
                &format!("every record is read as {}", self.sources.table_name(usual)),
                &unread,
            )
        });
        Ok((types, Vec::from_iter(notice)))
    }

    /// Makes a type for each layout within the draft that has a table of its own, and one for the rest.
    fn split(&self, draft: Draft, types: &mut Vec<RecordType>) -> Result<()> {
        let (mut notices, item) = (Vec::new(), &self.sources.records[draft.record].item);
        let root = self.node(item, &mut Path::new(), draft.guard.clone(), &draft, &mut notices);
        let splits = |layout: &&Layout| {
            layout.record == draft.record
                && layout.rivalry.is_some()
                && layout.setting.table.is_some()
                && !draft.kept.contains_key(&layout.rivalry)
                && groups_around(&root, &layout.path).all(|group| !group.guard.is_never())
        };
        let Some(first) = self.named.iter().filter(splits).min_by_key(|it| it.path.len()) else {
            let Draft { record: source, table, layout, .. } = draft;
            types.push(RecordType { source, table, layout, root, notices });
            return Ok(());
        };
        if let Some(group) = groups_around(&root, &first.path).find(|it| !it.guard.is_always()) {
            let group = group.item.name.as_deref().unwrap_or_default();
            return Err(first.setting.error(
                format!("{} is within {group}, which only some records have", first.setting.item),
                format!("give {group} a table too, with AS"),
            ));
        }
        let rivals = (0..self.named.len()).filter(|&it| self.named[it].rivalry == first.rivalry);
        let (apart, rest): (Vec<_>, Vec<_>) =
            rivals.partition(|&it| self.named[it].setting.table.is_some());
        let parts = [rest].into_iter().chain(apart.into_iter().map(|it| vec![it]));
        for kept in parts.filter(|kept| !kept.is_empty()) {
            let (mut part, setting) = (draft.clone(), &self.named[kept[0]].setting);
            if let Some(table) = setting.table {
                (part.table, part.layout) = (column_name(table), Some(setting.item.to_owned()));
            }
            let guards = kept.iter().map(|&it| self.named[it].guard.clone());
            part.guard = part.guard.and(Guard::any_of(guards.collect()));
            part.kept.insert(first.rivalry.clone(), kept);
            self.split(part, types)?;
        }
        Ok(())
    }

    fn node(
        &self,
        item: &Item,
        path: &mut Path,
        guard: Guard,
        draft: &Draft,
        notices: &mut Vec<String>,
    ) -> Node {
        let mut guards = vec![Guard::Never; item.members().len()];
        if path.is_empty() || !guard.is_never() {
            let mut rivalries = BTreeMap::<_, Vec<_>>::new();
            for (position, member) in item.members().iter().enumerate() {
                rivalries.entry(member.redefines.unwrap_or(position)).or_default().push(position);
            }
            for rivals in rivalries.values() {
                for (position, guard) in self.read_among(item, path, rivals, draft, notices) {
                    guards[position] = guard;
                }
            }
        }
        let mut members = Vec::new();
        for (position, (member, guard)) in item.members().iter().zip(guards).enumerate() {
            path.push(position);
            members.push(self.node(member, path, guard, draft, notices));
            path.pop();
        }
        Node {
            item: item.clone(),
            name: member_name(item),
            guard,
            array: None,
            column: None,
            members,
        }
    }

    /// Which of the members of `group` that share some bytes are read, and when.
    fn read_among(
        &self,
        group: &Item,
        path: &[usize],
        rivals: &[usize],
        draft: &Draft,
        notices: &mut Vec<String>,
    ) -> Vec<(usize, Guard)> {
        let rivalry = Some((draft.record, [path, &rivals[..1]].concat()));
        let guarded = |layout: &Layout| (layout.path[path.len()], layout.guard.clone());
        let mut read: Vec<_> = match draft.kept.get(&rivalry).map(Vec::as_slice) {
            Some(&[only]) => vec![(self.named[only].path[path.len()], Guard::Always)],
            Some(kept) => kept.iter().map(|&it| guarded(&self.named[it])).collect(),
            None => self.named.iter().filter(|it| it.rivalry == rivalry).map(guarded).collect(),
        };
        read.sort_by_key(|(position, _)| *position);
        let guards = Vec::from_iter(read.iter().map(|(_, guard)| guard.clone()));
        if let Some((own, others)) = guards.split_last() {
            if guards.iter().all(|guard| matches!(guard, Guard::When(_))) {
                let (own, others) = (Box::new(own.clone()), others.to_vec());
                read[guards.len() - 1].1 = Guard::LastOf { own, others };
            }
            return read;
        }
        let name = |position: usize| {
            let member = &group.members()[position];
            first_field(member).map(|field| member.name.as_deref().unwrap_or(field).to_owned())
        };
        let (mut positions, names): (Vec<_>, Vec<_>) =
            rivals.iter().filter_map(|&it| Some((it, name(it)?))).unzip();
        if names.len() > 1 && !self.reads_all {
            notices.push(unread_notice(
                &format!("{}: {} is read", draft.table, names[0]),
                &names[1..],
            ));
            positions.truncate(1);
        }
        positions.into_iter().map(|position| (position, Guard::Always)).collect()
    }
}

/// Those below the record itself.
fn groups_around<'a>(root: &'a Node, path: &'a [usize]) -> impl Iterator<Item = &'a Node> {
    path[..path.len() - 1].iter().scan(root, |group, &position| {
        *group = &group.members[position];
        Some(*group)
    })
}

fn unread_notice(read: &str, unread: &[String]) -> String {
    let layouts = if unread.len() == 1 { "layout" } else { "layouts" };
    format!("{read}, and not the other {layouts} {}; {} chooses", unread.join(", "), LAYOUT.key)
}
