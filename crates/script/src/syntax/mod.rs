//! Text to trees, by recursive descent.
//!
//! Chains of operators and of `ELSE IF` become lists, and nesting is limited, so no tree is deep
//! enough to overflow the stack of whatever walks it.

mod excerpt;
mod lexer;
mod parser;
pub mod tree;

pub use excerpt::Excerpt;
pub use lexer::Hyphens;
pub use parser::{DEEPEST, Parser};
