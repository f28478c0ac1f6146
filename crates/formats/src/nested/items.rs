//! Finding items in a record.

use afterimage_copybook::{Content, Item};

use super::names::{column_name, same_name};

/// Positions in each group from the record down.
pub type Path = Vec<usize>;

pub fn item_at<'a>(record: &'a Item, path: &[usize]) -> &'a Item {
    path.iter().fold(record, |group, &position| &group.members()[position])
}

/// Calls `visit` with the record and each of its items, in their order, and with the groups around it.
pub fn walk<'a>(record: &'a Item, visit: &mut impl FnMut(&'a Item, &[usize], &[&'a Item])) {
    fn descend<'a>(
        item: &'a Item,
        (path, groups): (&mut Path, &mut Vec<&'a Item>),
        visit: &mut impl FnMut(&'a Item, &[usize], &[&'a Item]),
    ) {
        visit(item, path, groups);
        groups.push(item);
        for (position, member) in item.members().iter().enumerate() {
            path.push(position);
            descend(member, (path, groups), visit);
            path.pop();
        }
        groups.pop();
    }
    descend(record, (&mut Vec::new(), &mut Vec::new()), visit);
}

/// The items with this name, which may have some of its groups in front: `HOME.CITY`.
pub fn find(record: &Item, name: &str) -> Vec<Path> {
    let is_named = |item: &Item, name| item.name.as_ref().is_some_and(|it| same_name(it, name));
    let mut found = Vec::new();
    walk(record, &mut |item, path, groups| {
        let (mut parts, mut groups) = (name.rsplit('.'), groups.iter().rev());
        if parts.next().is_some_and(|own| is_named(item, own))
            && parts.all(|part| groups.any(|group| is_named(group, part)))
        {
            found.push(path.to_vec());
        }
    });
    found
}

/// The name of the item's first named field, if it has one.
pub fn first_field(item: &Item) -> Option<&str> {
    match &item.content {
        Content::Field(_) => item.name.as_deref(),
        Content::Group(members) => members.iter().find_map(first_field),
    }
}

/// As [`Node::name`](super::Node::name).
pub fn member_name(item: &Item) -> Option<String> {
    let borrowed = || item.occurs.as_ref().and_then(|_| first_field(item));
    item.name.as_deref().or_else(borrowed).map(column_name)
}

/// Whether the item at `path` shares its bytes with a sibling, or is the record itself.
pub fn is_layout(record: &Item, path: &[usize]) -> bool {
    let Some((&position, group)) = path.split_last() else { return true };
    let siblings = item_at(record, group).members();
    siblings[position].redefines.is_some()
        || siblings.iter().any(|it| it.redefines == Some(position))
}
