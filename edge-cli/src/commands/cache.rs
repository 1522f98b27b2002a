use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::options::Global;
use crate::io::terminal::{plain, print, print_json, text_of};
use crate::store::Home;

#[derive(Args)]
pub struct Cache {
    #[arg(value_enum, default_value_t = Action::Size)]
    action: Action,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Show how much is cached
    Size,
    /// Delete the cached features; backbones and heads stay
    Clear,
}

impl Cache {
    pub fn run(self, global: &Global) -> Result<()> {
        let cache = Home::locate()?.feature_cache()?;
        let (entries, bytes) = cache.size();
        let path = text_of(cache.folder());
        let cleared = self.action == Action::Clear;
        if cleared {
            cache.clear()?;
        }
        if global.json {
            return print_json(&json!({
                "path": path,
                "entries": entries,
                "bytes": bytes,
                "limit": cache.limit,
                "cleared": cleared,
            }));
        }
        let verb = if cleared { "Cleared" } else { "Cached:" };
        let [megabytes, limit] = [bytes, cache.limit].map(|bytes| bytes as f64 / 1e6);
        print(format_args!(
            "{verb} {megabytes:.1} MB in {entries} entries, at {}; the limit is {limit} MB",
            plain(&path)
        ))
    }
}
