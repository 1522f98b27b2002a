//! The page that sorts a folder's frames into scenes. The folders are its only store.

mod album;
mod labeller;
mod retraining;
mod site;

pub use self::labeller::Labeller;
pub use self::site::Site;
