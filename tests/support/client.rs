//! Talking to edge-cli's own servers.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::background::Background;

/// The host and port that it prints, and the path.
pub fn address_of(server: &mut Background) -> (String, String) {
    let url = server
        .stdout
        .wait_for("http://127.0.0.1:")
        .replace("http://", "");
    let (address, path) = url.split_at(url.find('/').unwrap());
    (address.to_owned(), path.to_owned())
}

/// The status and the body.
pub fn ask(
    address: &str,
    request: &str,
    host: &str,
    origin: &str,
    body: &str,
) -> (String, Vec<u8>) {
    let origin = if origin.is_empty() {
        String::new()
    } else {
        format!("Origin: {origin}\r\n")
    };
    send(
        address,
        request,
        &format!("Host: {host}\r\n{origin}"),
        body.as_bytes(),
    )
}

/// Each of `headers` ends its line.
pub fn send(address: &str, request: &str, headers: &str, body: &[u8]) -> (String, Vec<u8>) {
    let mut stream = open(address, request, headers, body.len());
    stream.write_all(body).unwrap();
    reply(stream)
}

/// All of a request but its body.
pub fn open(address: &str, request: &str, headers: &str, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!(
        "{request} HTTP/1.1\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

pub fn reply(mut stream: TcpStream) -> (String, Vec<u8>) {
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    let body = reply.split_off(
        reply
            .windows(4)
            .position(|bytes| bytes == b"\r\n\r\n")
            .unwrap()
            + 4,
    );
    (String::from_utf8(reply).unwrap()[9..12].to_owned(), body)
}
