//! Keeping passwords out of text that other programs and libraries write.

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

const HIDDEN: &str = "***";

/// The confidential parts of some arguments.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Cameras take passwords under all sorts of names, so the whole of every query counts too.
    pub fn in_text(text: &str) -> Self {
        let queries = text
            .split_whitespace()
            .filter_map(|word| word.find('?').map(|at| &word[at..]));
        // In a config or a pipeline, an address stands in quotes.
        let queries = queries.map(|query| query.trim_end_matches(['"', '\'', ',']));
        let queries =
            queries.filter(|query| query.contains('=') || (text.contains("//") && query.len() > 1));
        Self::from_spellings(queries.map(str::to_owned).chain(Self::named_in(text).0))
    }

    /// Only those that a login or a name marks as secret. They are found by shape, since a mistyped
    /// address has a password too.
    pub fn named_in(text: &str) -> Self {
        let after_scheme = text.split_once("//").map_or(text, |(_, rest)| rest);
        let of_login = |text: &str| Some(text.rsplit_once('@')?.0.split_once(':')?.1.to_owned());
        let logins = text
            .split_whitespace()
            .filter_map(|word| of_login(word.split_once("//")?.1));
        // Cameras also take `?pwd=...` and `/user=..._password=...`, and GStreamer `user-pw=...`.
        let settings = text.match_indices('=').filter_map(|(at, _)| {
            let name = text[..at]
                .rsplit([' ', '&', '?', ';', '=', '/'])
                .next()?
                .to_lowercase();
            let value = text[at + 1..].split([' ', '&', '?', ';']).next()?;
            let is_secret = ["pw", "pass", "token", "key", "secret", "auth"]
                .iter()
                .any(|word| name.contains(word));
            is_secret.then(|| value.trim_matches(['"', '\'']).to_owned())
        });
        Self::from_spellings(
            of_login(after_scheme)
                .into_iter()
                .chain(logins)
                .chain(settings),
        )
    }

    fn from_spellings(found: impl Iterator<Item = String>) -> Self {
        let mut secrets = Vec::new();
        for secret in found.filter(|secret| !secret.is_empty()) {
            secrets.push(percent_decode_str(&secret).decode_utf8_lossy().into_owned());
            secrets.push(secret);
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    /// Also drops every address whole, since a program may quote one cut short or respelled.
    pub fn hide_with_addresses(&self, text: &str) -> String {
        let hidden = self.hide(text);
        let words: Vec<_> = hidden
            .split(' ')
            .map(|word| {
                if word.contains("://") {
                    "(address)"
                } else {
                    word
                }
            })
            .collect();
        words.join(" ")
    }
}

/// By their hashes, so that the time taken says nothing of how much matched.
pub fn is_same(given: impl AsRef<[u8]>, secret: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(secret)
}

/// Blanks the secrets in this process's arguments, which any local user can list.
#[cfg(target_os = "linux")]
pub fn hide_own_arguments() -> Option<()> {
    use std::os::unix::fs::FileExt;

    // The 48th field; the count starts after the second, which may hold spaces.
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let mut address: u64 = status
        .rsplit(") ")
        .next()?
        .split(' ')
        .nth(45)?
        .parse()
        .ok()?;
    let memory = std::fs::File::options()
        .write(true)
        .open("/proc/self/mem")
        .ok()?;
    for argument in std::env::args_os().collect::<Vec<_>>() {
        if let Some(text) = argument.to_str() {
            memory
                .write_all_at(blanked(text).as_bytes(), address)
                .ok()?;
        }
        address += argument.len() as u64 + 1;
    }
    Some(())
}

/// An argument of the same length, without its secrets. Any setting of an address or a pipeline
/// could be one.
#[cfg(any(target_os = "linux", test))]
fn blanked(argument: &str) -> String {
    let blank = |text: String, secret: &String| text.replace(secret, &"*".repeat(secret.len()));
    let mut blanked = Secrets::in_text(argument)
        .0
        .iter()
        .fold(argument.to_owned(), blank);
    let is_pipeline = argument.starts_with("gst:") || argument.contains(" ! ");
    let start = if is_pipeline {
        Some(0)
    } else {
        argument.find("://")
    };
    if let Some(start) = start
        && let Some(length) = argument[start..].find(['?', '='])
    {
        let settings = start + length..argument.len();
        blanked.replace_range(settings.clone(), &"*".repeat(settings.len()));
    }
    blanked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_found_wherever_cameras_take_them() {
        for address in [
            "rtsp://admin:hunter2@camera/live",
            "rtsp://admin:hunter2@x/y#z@camera/live",
            "rtsp://admin:a b hunter2@camera/live",
            "rtsp//admin:hunter2@camera",
            "admin:hunter2@camera",
            "http://camera/video.cgi?user=admin&PWD=hunter2",
            "rtsp://camera/user=admin&password=hunter2&channel=1",
            "camera/user=admin_password=hunter2_channel=1",
            "rtspsrc location=rtsp://camera user-id=admin user-pw=\"hunter2\" ! decodebin",
        ] {
            let hidden = Secrets::named_in(address).hide(&format!("cannot open {address}"));
            assert!(
                !hidden.contains("hunter") && hidden.contains("admin"),
                "{hidden}"
            );
        }
        assert_eq!(
            Secrets::in_text("http://camera/a?p=hunter2").hide("no /a?p=hunter2 here"),
            "no /a*** here"
        );
        for source in [
            "http://camera/a?loginpas=hunter2 x",
            "rtsp://camera/u=me&p=hunter2",
            "src x=hunter2 ! sink",
        ] {
            assert!(
                !blanked(source).contains("hunter") && blanked(source).len() == source.len(),
                "{source}"
            );
        }
        assert_eq!(
            Secrets::in_text("mqtt://me:p%40ss@broker").hide("p@ss or p%40ss"),
            "*** or ***"
        );
        assert_eq!(
            Secrets::default().hide_with_addresses("rtsp://a:hun: refused"),
            "(address) refused"
        );
    }
}
