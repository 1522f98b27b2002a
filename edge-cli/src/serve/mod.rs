//! The HTTP API, and beside it the browser demo.

mod api;
mod key;
mod post;
pub mod site;

pub use self::api::{Api, NamedHead};
pub use self::key::Key;
