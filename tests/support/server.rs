//! A file server on loopback that misbehaves to order.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub ignores_ranges: bool,
    /// The first this many answers stop at this offset in the file.
    pub cuts: Option<(usize, usize)>,
    pub status: Option<u16>,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Claims a file of 553 MB that starts with `start`, so that reading past it fails.
    pub fn serving(start: Vec<u8>, habits: Habits) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for (turn, stream) in listener.incoming().flatten().enumerate() {
                let mut request = read_request(&stream);
                if request.starts_with("connect ") {
                    // Act as a proxy whose tunnel ends here.
                    (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                    request += &read_request(&stream);
                }
                requests.lock().unwrap().push(request.clone());
                // The client hangs up once it has what it needs.
                let _ = answer(
                    stream,
                    &request,
                    &start,
                    Habits {
                        cuts: habits.cuts.filter(|cuts| turn < cuts.0),
                        ..habits
                    },
                );
            }
        });
        server
    }

    /// In lower case.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> String {
    let lines = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    lines.map(|line| line.to_lowercase() + "\n").collect()
}

fn answer(
    mut stream: TcpStream,
    request: &str,
    file: &[u8],
    habits: Habits,
) -> std::io::Result<()> {
    const CLAIMED: usize = 553_432_986;
    if let Some(status) = habits.status {
        return write!(stream, "HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n");
    }
    let range = request
        .lines()
        .find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
    let first = match range.filter(|_| !habits.ignores_ranges) {
        Some((first, _)) => {
            write!(
                stream,
                "HTTP/1.1 206 Partial\r\nContent-Range: bytes {first}-{}/{CLAIMED}\r\n",
                CLAIMED - 1
            )?;
            first.parse().unwrap()
        }
        None => write!(stream, "HTTP/1.1 200 OK\r\n").map(|()| 0)?,
    };
    write!(
        stream,
        "Connection: close\r\nContent-Length: {}\r\n\r\n",
        CLAIMED - first
    )?;
    let end = habits.cuts.map_or(file.len(), |cuts| cuts.1);
    stream.write_all(file.get(first..end).unwrap_or_default())
}
