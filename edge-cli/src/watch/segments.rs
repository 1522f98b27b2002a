//! A file's scenes, each with its start and end.

use anyhow::Result;
use serde_json::json;

use super::event::{Event, to_milliseconds};
use crate::io::terminal::{json_line, plain};

pub const WEBVTT_HEADER: &str = "WEBVTT";

#[derive(Default)]
pub struct Segments {
    /// With its start.
    open: Option<(Event, f64)>,
}

impl Segments {
    /// The scene that `next` or the end of the file closes at `time`, as a line of JSON or a WebVTT
    /// chapter.
    pub fn turn(&mut self, next: Option<Event>, time: f64, json: bool) -> Result<Option<String>> {
        let time = self
            .open
            .as_ref()
            .map_or(0.0, |&(_, start)| to_milliseconds(time).max(start));
        let Some((event, start)) = std::mem::replace(&mut self.open, next.map(|next| (next, time)))
        else {
            return Ok(None);
        };
        let Event {
            scene,
            score,
            reason,
            ..
        } = event;
        if json {
            return json_line(&json!({
                "start": start,
                "end": time,
                "label": scene,
                "score": f64::from((score * 1e4).round()) / 1e4,
                "reason": reason,
            }))
            .map(Some);
        }
        let title = plain(&scene.to_string())
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        Ok(Some(format!(
            "\n{} --> {}\n{title}",
            timestamp(start),
            timestamp(time)
        )))
    }
}

fn timestamp(seconds: f64) -> String {
    let whole = seconds as u64;
    format!(
        "{:02}:{:02}:{:06.3}",
        whole / 3600,
        whole / 60 % 60,
        seconds % 60.0
    )
}
