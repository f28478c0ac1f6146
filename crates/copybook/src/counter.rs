//! Finds the field that `OCCURS DEPENDING ON` names.

use afterimage_model::Result;

use crate::item::{Class, Content, Field, Item, Number};
use crate::token::Token;

/// The path to the counter of the array at `array`. `names` are its name and then its qualifiers.
pub fn find_counter(record: &Item, array: &[usize], names: &[&Token]) -> Result<Vec<usize>> {
    let (name, place) = (&names[0].text, &names[0].place);
    let mut paths = Vec::new();
    collect(record, names, &mut Vec::new(), &mut paths);
    let path = match &paths[..] {
        [path] => path,
        [] => {
            return Err(place.error(
                format!("this record has no field {name} to count the occurrences"),
                "name a field of the record; or remove DEPENDING ON, if every occurrence is stored",
            ));
        }
        _ => {
            return Err(place.error(
                format!("this record has several items called {name}"),
                format!("follow {name} with OF and the name of its group"),
            ));
        }
    };
    let shared = path.iter().zip(array).take_while(|(ours, theirs)| ours == theirs).count();
    let (mut counter, mut is_in_other_array) = (record, false);
    for (depth, &position) in path.iter().enumerate() {
        counter = &counter.members()[position];
        is_in_other_array |= depth >= shared && counter.occurs.is_some();
    }
    let fault = if !is_whole_number(counter) {
        "is not a whole number"
    } else if path[..] >= *array {
        "does not come before the array"
    } else if is_in_other_array {
        "is in another array"
    } else {
        return Ok(path.clone());
    };
    let fix = "name one field before the array, with a picture such as 9(3) or S9(4) COMP";
    Err(place.error(format!("the counter {name} {fault}"), fix))
}

/// Adds the paths of the items that have these names, and stops at two.
fn collect<'a>(
    item: &'a Item,
    names: &[&Token],
    above: &mut Vec<(&'a Item, usize)>,
    paths: &mut Vec<Vec<usize>>,
) {
    let is_called = |item: &Item, name: &Token| item.name.as_ref() == Some(&name.text);
    let mut groups = above.iter().rev();
    if is_called(item, names[0])
        && names[1..].iter().all(|name| groups.any(|(group, _)| is_called(group, name)))
    {
        paths.push(above.iter().map(|(_, position)| *position).collect());
    }
    for (position, member) in item.members().iter().enumerate() {
        if paths.len() < 2 {
            above.push((item, position));
            collect(member, names, above, paths);
            above.pop();
        }
    }
}

fn is_whole_number(item: &Item) -> bool {
    matches!(
        item.content,
        Content::Field(Field { class: Class::Number(Number { scale: 0, .. }), .. })
    )
}
