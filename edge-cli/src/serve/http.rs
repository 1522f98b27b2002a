//! Serving a site from memory, on loopback. No request reaches the disk.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Method, Request, Response};

use super::site::Files;

pub struct Server(tiny_http::Server);

impl Server {
    pub fn bind(port: u16) -> Result<Self> {
        let server = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port));
        server.map(Self).map_err(|error| anyhow!("cannot listen on port {port}: {error}; choose another with --port"))
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.0.server_addr())
    }

    pub fn serve(self, files: Files) -> Result<()> {
        let files = Arc::new(files);
        loop {
            let (request, files) = (self.0.recv()?, Arc::clone(&files));
            std::thread::spawn(move || answer(request, &files));
        }
    }
}

fn answer(request: Request, files: &Files) {
    let path = request.url().split('?').next().and_then(|path| path.strip_prefix('/'));
    let found = path.and_then(|path| files.get_key_value(if path.is_empty() { "index.html" } else { path }));
    let (status, name, body): (u16, &str, &[u8]) = match found {
        _ if !is_for_loopback(&request) => (403, "", b"Use localhost or 127.0.0.1\n"),
        _ if !matches!(request.method(), Method::Get | Method::Head) => (405, "", b"Only GET and HEAD\n"),
        None => (404, "", b"Not found\n"),
        Some((name, bytes)) => (200, name, bytes),
    };
    let headers =
        [("Content-Type", media_type(name)), ("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-cache")];
    let headers = headers.map(|(name, value)| Header::from_bytes(name, value).expect("the headers are ASCII"));
    let response = Response::new(status.into(), headers.into(), body, Some(body.len()), None);
    // A visitor who leaves mid-download is no fault of ours.
    let _ = request.respond(response.with_chunked_threshold(usize::MAX));
}

/// Another site could point its own name at 127.0.0.1, and so read a private head.
fn is_for_loopback(request: &Request) -> bool {
    let host = request.headers().iter().find(|header| header.field.equiv("Host"));
    let address = host.and_then(|host| url::Url::parse(&format!("http://{}", host.value)).ok());
    address.is_some_and(|address| matches!(address.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("jpg") => "image/jpeg",
        Some("bin") => "application/octet-stream",
        _ => "text/plain",
    }
}
