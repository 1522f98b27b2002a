//! When a frame was taken, as its file's name says.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::io::terminal::text_of;

/// Reads a date and a time with any separators, or the seconds into a video that `watch` names a
/// file's frames by.
pub fn time_in_name(path: &Path) -> Option<Duration> {
    let name = text_of(path.file_stem()?);
    let numbers: Vec<_> = name
        .split(|letter: char| !letter.is_ascii_digit())
        .filter(|run| !run.is_empty())
        .collect();
    let of_date = (0..numbers.len()).find_map(|first| date_at_start(&numbers[first..].concat()));
    of_date.or_else(|| seconds_into_video(&name))
}

fn date_at_start(digits: &str) -> Option<Duration> {
    if digits.len() < 14 || !digits.starts_with("20") {
        return None;
    }
    let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|at| &digits[at..at + 2]);
    let text = format!("{}-{month}-{day}T{hour}:{minute}:{second}Z", &digits[..4]);
    humantime::parse_rfc3339(&text)
        .ok()?
        .duration_since(UNIX_EPOCH)
        .ok()
}

fn seconds_into_video(name: &str) -> Option<Duration> {
    let (seconds, _) = name
        .split_once('-')
        .filter(|(seconds, _)| seconds.len() == 14 && seconds.contains('.'))?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

#[test]
fn cameras_usual_names_give_their_times() {
    let seconds = |name: &str| time_in_name(Path::new(name)).map(|time| time.as_secs());
    let names = [
        "2017-12-15_13-59-56.jpg",
        "2017-12-15T135956Z-0a1b2c3d.jpg",
        "cam2_20171215135956123.jpg",
        "a/IMG_20171215_135956.png",
    ];
    assert_eq!(names.map(seconds), [Some(1_513_346_396); 4]);
    assert_eq!(seconds("0000000012.400-0a1b2c3d.jpg"), Some(12));
    assert_eq!(
        ["IMG_2017.jpg", "20171315135956.jpg", "2017-12-15.jpg"].map(seconds),
        [None; 3]
    );
}
