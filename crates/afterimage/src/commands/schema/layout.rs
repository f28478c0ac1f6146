//! `--as layout`: where each item of a record lies, or each key of a hierarchy.

use afterimage_copybook::{Class, Content, Dbd, Field, Item, Number, Sign, Usage};

use crate::console::columns::{Cell, align};

pub fn of_records(records: &[Item]) -> String {
    let tables = records.iter().map(|record| {
        let mut rows = vec![heading(["Offset", "Length", "Item", "Type", "Description"])];
        add_rows(&mut rows, record, Position { record, siblings: records, depth: 0 });
        align(&rows, &mut Vec::new())
    });
    Vec::from_iter(tables).join("\n\n")
}

pub fn of_segments(dbd: &Dbd) -> String {
    let mut rows = vec![heading(["Segment", "Length", "Key", "Offset", "Length"])];
    for segment in &dbd.segments {
        let depth = std::iter::successors(segment.parent, |&it| dbd.segments[it].parent).count();
        let mut row = vec![text(indented(depth, &segment.name)), number(segment.length)];
        if let Some(key) = &segment.sequence_field {
            let note = if key.is_unique { "" } else { " (not unique)" };
            row.extend([
                text(format!("{}{note}", key.name)),
                number(key.offset),
                number(key.length),
            ]);
        }
        rows.push(row);
    }
    align(&rows, &mut Vec::new())
}

#[derive(Clone, Copy)]
struct Position<'a> {
    record: &'a Item,
    siblings: &'a [Item],
    depth: usize,
}

fn add_rows(rows: &mut Vec<Vec<Cell>>, item: &Item, at: Position) {
    rows.push(vec![
        number(item.offset),
        number(item.length),
        text(indented(at.depth, &format!("{:02} {}", item.level, name(item)))),
        text(item.column_type().map(|ty| ty.to_string()).unwrap_or_default()),
        text(clauses(item, at).join(" ")),
    ]);
    for member in item.members() {
        add_rows(rows, member, Position { siblings: item.members(), depth: at.depth + 1, ..at });
    }
}

fn clauses(item: &Item, at: Position) -> Vec<String> {
    let mut clauses = Vec::new();
    clauses
        .extend(item.redefines.map(|object| format!("REDEFINES {}", name(&at.siblings[object]))));
    if let Content::Field(field) = &item.content {
        clauses.extend((!field.picture.is_empty()).then(|| format!("PIC {}", field.picture)));
        clauses.extend(storage(field, item.length).map(str::to_owned));
    }
    clauses.extend(item.occurs.as_ref().map(|occurs| match &occurs.depending_on {
        Some(path) => {
            let counter =
                path.iter().fold(at.record, |group, &position| &group.members()[position]);
            format!("OCCURS {} TO {} DEPENDING ON {}", occurs.min, occurs.max, name(counter))
        }
        None => format!("OCCURS {}", occurs.max),
    }));
    clauses
}

/// What the picture leaves unsaid.
fn storage(field: &Field, length: usize) -> Option<&'static str> {
    match field.class {
        Class::Float if length == 4 => Some("COMP-1"),
        Class::Float => Some("COMP-2"),
        Class::Number(Number { usage, sign, .. }) => match (usage, sign) {
            (Usage::Packed, _) => Some("COMP-3"),
            (Usage::Binary, _) => Some("COMP"),
            (Usage::NativeBinary, _) => Some("COMP-5"),
            (Usage::Display, Sign::Leading) => Some("SIGN LEADING"),
            (Usage::Display, Sign::LeadingSeparate) => Some("SIGN LEADING SEPARATE"),
            (Usage::Display, Sign::TrailingSeparate) => Some("SIGN TRAILING SEPARATE"),
            (Usage::Display, Sign::Unsigned | Sign::Trailing) => None,
        },
        Class::Edited { has_decimal_comma: true, .. } => Some("(decimal comma)"),
        Class::Text | Class::National | Class::Edited { .. } => None,
    }
}

fn name(item: &Item) -> &str {
    item.name.as_deref().unwrap_or("FILLER")
}

fn indented(depth: usize, text: &str) -> String {
    "  ".repeat(depth) + text
}

fn heading(titles: [&str; 5]) -> Vec<Cell> {
    titles.map(|title| (title.to_owned(), matches!(title, "Offset" | "Length"))).into()
}

fn text(text: String) -> Cell {
    (text, false)
}

fn number(number: usize) -> Cell {
    (number.to_string(), true)
}
