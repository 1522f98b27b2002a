//! The browser demo: its files, and a server for them.

pub mod site;
