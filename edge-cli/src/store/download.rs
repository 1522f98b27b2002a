//! An HTTP download as a reader that resumes when the connection breaks.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use ureq::http::{StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, BodyReader};

use crate::io::terminal;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// How often in a row a connection may break without bringing anything new.
const FRUITLESS_TRIES: u32 = 3;

pub struct Download {
    request: Request,
    body: BodyReader<'static>,
    position: u64,
    bar: ProgressBar,
}

struct Request {
    agent: Agent,
    url: Uri,
}

impl Download {
    /// `expected` sizes the progress bar.
    pub fn start(url: &str, expected: u64) -> Result<Self> {
        // Messages name only the host, since an address may hold a password.
        let url = url
            .parse::<Uri>()
            .ok()
            .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.context("the address is not an http:// or https:// URL")?;
        let agent = Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            )
            .user_agent(concat!("edge-cli/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .build()
            .into();
        let request = Request { agent, url };
        let body = request
            .send(0)
            .with_context(|| format!("cannot download from {}", request.host()))?;
        terminal::note(format_args!(
            "Downloading {} MB from {}, once",
            expected.div_ceil(1_000_000),
            request.host()
        ));
        Ok(Self {
            request,
            body,
            position: 0,
            bar: terminal::download_progress(expected),
        })
    }
}

impl Request {
    fn host(&self) -> &str {
        self.url.host().unwrap_or_default()
    }

    /// The body from byte `start` on.
    fn send(&self, start: u64) -> Result<BodyReader<'static>> {
        let response = self
            .agent
            .get(&self.url)
            .header("Range", format!("bytes={start}-"))
            .call()?;
        let unwanted = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                let range = response
                    .headers()
                    .get("Content-Range")
                    .and_then(|range| range.to_str().ok());
                ensure!(
                    range.is_some_and(|range| range.starts_with(&format!("bytes {start}-"))),
                    "the server sent the wrong range"
                );
                0
            }
            // The server ignores ranges.
            StatusCode::OK => start,
            other => bail!("the server answered {other}"),
        };
        let mut body = response.into_body().into_reader();
        io::copy(&mut body.by_ref().take(unwanted), &mut io::sink())?;
        Ok(body)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut result = self.body.read(buffer).map_err(anyhow::Error::from);
        for attempt in 0..FRUITLESS_TRIES {
            if result.is_err() {
                std::thread::sleep(Duration::from_millis(300) * attempt);
                result = self.request.send(self.position).and_then(|body| {
                    self.body = body;
                    Ok(self.body.read(buffer)?)
                });
            }
        }
        let read = result.map_err(|error| {
            io::Error::other(format!(
                "the connection to {} was cut after {} bytes: {error:#}",
                self.request.host(),
                self.position
            ))
        })?;
        self.position += read as u64;
        self.bar.set_position(self.position);
        Ok(read)
    }
}
