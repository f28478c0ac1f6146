//! Makes the layout of one type of record from its plan.

use std::collections::HashMap;

use afterimage_copybook::{Content, Field, Item, Occurs};
use afterimage_model::{Error, Result, Type};

use super::{Counter, FieldLayout, Layout, Part, Place, Repeat};
use crate::cobol::field::{self, Codec, Platform};
use crate::cobol::invalid::{InvalidRules, plain};
use crate::cobol::settings::Arrays;
use crate::nested::{Guard, Node, Plan};

pub struct Compiler<'a> {
    root: &'a Node,
    table: &'a str,
    platform: &'a Platform,
    rules: &'a InvalidRules,
    arrays: Arrays,
    field_names: &'a mut Vec<String>,
    /// Of the item at hand.
    path: Vec<usize>,
    region: usize,
    region_count: usize,
    regions: HashMap<Vec<usize>, usize>,
    moves_fields: bool,
    has_conditions: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(
        plan: &'a Plan,
        record: usize,
        platform: &'a Platform,
        rules: &'a InvalidRules,
        arrays: Arrays,
        field_names: &'a mut Vec<String>,
    ) -> Self {
        Self {
            root: &plan.records[record].root,
            table: &plan.table_of(record).name.table,
            platform,
            rules,
            arrays,
            field_names,
            path: Vec::new(),
            region: 0,
            region_count: 1,
            regions: HashMap::new(),
            moves_fields: false,
            has_conditions: false,
        }
    }

    pub fn layout(mut self) -> Result<Layout> {
        // The record's own guard has held before it is walked.
        let root = Part { guard: Guard::Always, ..self.part(self.root, true)? };
        let Self { region_count, regions, moves_fields, has_conditions, .. } = self;
        Ok(Layout { root, region_count, regions, moves_fields, has_conditions })
    }

    /// `is_last` says that nothing follows the item in its record.
    fn part(&mut self, node: &Node, is_last: bool) -> Result<Part> {
        let (item, outer) = (&node.item, self.region);
        if item.occurs.is_some() {
            self.region = self.new_region();
        }
        let place = self.place(item.offset);
        let field = match &item.content {
            Content::Group(_) => None,
            Content::Field(field) => {
                if place.region > 0 {
                    self.regions.insert(self.path.clone(), place.region);
                }
                let is_read = self.path.is_empty() || !node.guard.is_never();
                let layout = is_read.then(|| self.field(&self.path.clone(), item, field));
                layout.transpose()?.map(|it| FieldLayout { column: node.column, ..it })
            }
        };
        let ends_with_members = is_last && item.occurs.is_none() && !node.members.is_empty();
        let (members, last_start) = self.members(node, ends_with_members)?;
        let repeat = item.occurs.as_ref();
        let repeat = repeat.map(|it| self.repeat(node, it, [outer, place.region], is_last));
        Ok(Part {
            name: node.name.clone(),
            place,
            length: item.length,
            guard: node.guard.clone(),
            repeat: repeat.transpose()?.map(Box::new),
            field,
            members,
            end: match ends_with_members {
                true => last_start,
                false => is_last.then(|| self.place(item.offset + item.extent())),
            },
        })
    }

    /// Also returns where the last of them starts.
    fn members(&mut self, group: &Node, is_last: bool) -> Result<(Vec<Part>, Option<Place>)> {
        let (mut parts, mut start) = (Vec::new(), None);
        for rivals in group.members.chunk_by(|_, next| next.item.redefines.is_some()) {
            let is_last = is_last && parts.len() + rivals.len() == group.members.len();
            let (region, first) = (self.region, parts.len());
            start = Some(self.place(rivals[0].item.offset));
            for node in rivals {
                self.has_conditions |= !node.guard.is_always() && !node.guard.is_never();
                self.path.push(parts.len());
                parts.push(self.part(node, is_last)?);
                self.path.pop();
                // Items that share their bytes have room for the longest, whatever they hold.
                if rivals.len() > 1 {
                    self.region = region;
                }
            }
            if rivals.iter().all(|node| node.guard.is_never()) {
                // A filler still takes room, and may hold an array whose length varies.
                let (filler, is_fixed) = (&mut parts[first], self.region == region);
                (filler.guard, filler.name) = (Guard::Always, None);
                if is_fixed {
                    let end = rivals[0].item.offset + rivals[0].item.extent();
                    (filler.repeat, filler.members) = (None, Vec::new());
                    filler.end = is_last.then_some(Place { region, offset: end });
                }
            }
        }
        Ok((parts, start))
    }

    fn repeat(
        &mut self,
        node: &Node,
        occurs: &Occurs,
        [outer, first]: [usize; 2],
        is_last: bool,
    ) -> Result<Repeat> {
        let (last, highest) = (self.region, self.region_count - 1);
        let slides = occurs.depending_on.is_some() && (is_last || self.arrays == Arrays::Sliding);
        self.moves_fields |= slides && !is_last;
        let after = (slides || last != first).then(|| self.new_region());
        self.region = after.unwrap_or(outer);
        Ok(Repeat {
            name: node.item.name.clone().unwrap_or_else(|| "FILLER".to_owned()),
            max: occurs.max,
            array: node.array,
            counter: occurs.depending_on.as_deref().map(|path| self.counter(path)).transpose()?,
            length: node.item.length,
            outer,
            first,
            last,
            highest,
            after,
        })
    }

    fn counter(&mut self, path: &[usize]) -> Result<Counter> {
        let item = path.iter().fold(&self.root.item, |group, &at| &group.members()[at]);
        let Content::Field(field) = &item.content else {
            return Err(Error::usage("an array depends on this group").at(&item.place));
        };
        let region = self.regions.get(path).copied().unwrap_or_default();
        let place = Place { region, offset: item.offset };
        Ok(Counter { place, length: item.length, field: self.field(path, item, field)? })
    }

    fn field(&mut self, path: &[usize], item: &Item, field: &Field) -> Result<FieldLayout> {
        let groups = path.iter().scan(&self.root.item, |group, &position| {
            *group = &group.members()[position];
            Some(*group)
        });
        let items = [&self.root.item].into_iter().chain(groups);
        let names = [self.table].into_iter().chain(items.filter_map(|it| it.name.as_deref()));
        let names = Vec::from_iter(names.map(plain));
        let (name, ty) = (item.name.as_deref().unwrap_or("FILLER"), item.column_type());
        let ty = ty.unwrap_or(Type::Untyped);
        self.field_names.push(format!("{}.{}", self.table, plain(name)));
        Ok(FieldLayout {
            codec: Codec::new(field, item.length, self.platform)
                .map_err(|it| it.at(&item.place))?,
            column: None,
            handling: self.rules.handling(&names, &field.class, ty)?,
            ty,
            number: self.field_names.len() - 1,
            description: format!("{name} ({})", field::describe(field, item.length)),
        })
    }

    fn place(&self, offset: usize) -> Place {
        Place { region: self.region, offset }
    }

    fn new_region(&mut self) -> usize {
        self.region_count += 1;
        self.region_count - 1
    }
}
