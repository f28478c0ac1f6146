//! The examples in help texts.

/// The lines of a command's `examples` that show one of its actions.
pub fn examples_of(action: &str, examples: &str) -> String {
    let lines = examples.lines().filter(|line| line.split_whitespace().nth(2) == Some(action));
    lines.fold("Examples:".to_owned(), |text, line| text + "\n" + line)
}
