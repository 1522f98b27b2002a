//! The page that shows cameras, explains their answers, and sorts their frames into scenes to train
//! on.
//!
//! `watch` serves it for its live cameras, and `label` for a folder alone. That folder is its only
//! store.

mod advice;
mod album;
mod attendance;
mod labeller;
mod labels;
mod live;
mod memo;
mod site;
mod timeline;
mod trainer;

pub use self::attendance::is_being_labelled;
pub use self::labeller::Labeller;
pub use self::live::{Live, LiveView, SpotState};
pub use self::site::{Camera, Site};
pub use self::timeline::{Change, Timeline};
