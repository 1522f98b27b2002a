//! The HTTP API, and beside it the browser demo.

mod api;
mod form;
pub mod site;

pub use self::api::{Api, KEY};
