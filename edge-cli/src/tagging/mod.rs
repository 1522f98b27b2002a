//! Where `tag`'s answers go: standard output in several formats, and sidecars.

mod embedded;
mod keywords;
mod listing;
mod sidecars;
mod xmp;

pub use self::keywords::Author;
pub use self::listing::{Columns, Format, Listing};
pub use self::sidecars::Sidecars;
