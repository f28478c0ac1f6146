//! Text to trees, by recursive descent.
//!
//! Chains of operators and of `ELSE IF` become lists, and nesting is limited, so no tree is deep
//! enough to overflow the stack of whatever walks it.

mod commands;
mod directives;
mod excerpt;
mod expressions;
mod fields;
mod lexer;
mod options;
mod parser;
mod statements;
pub mod tree;

pub use directives::{Read, expand, read_file};
pub use excerpt::Excerpt;
pub use lexer::{Hyphens, fold_unquoted};
pub use parser::{DEEPEST, Parser};
