//! Talking to edge-cli's own servers.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::background::Background;

/// The host and port that it prints, and the path.
pub fn address_of(server: &mut Background) -> (String, String) {
    let url = server.stdout.wait_for("http://127.0.0.1:").replace("http://", "");
    let (address, path) = url.split_at(url.find('/').unwrap());
    (address.to_owned(), path.to_owned())
}

/// The status and the body.
pub fn ask(address: &str, request: &str, host: &str, origin: &str, body: &str) -> (String, Vec<u8>) {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    let headers = format!("Host: {host}\r\nOrigin: {origin}\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(reply).unwrap()[9..12].to_owned(), body)
}
