//! Network cameras on loopback. Both want the login `me:hunter@2`.

use std::io::{BufRead, BufReader, Cursor, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::frame;

const LOGIN: &str = "Basic bWU6aHVudGVyQDI=";
const REFUSAL: &str = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\"";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Show(usize),
    /// Keeps its connections, and sends nothing.
    Stall,
    /// Closes them.
    Off,
}

fn listen(scheme: &str, serve: impl Fn(BufReader<TcpStream>) -> Result<()> + Clone + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("{scheme}://me:hunter%402@{}/live", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(BufReader::new(stream)));
        }
    });
    address
}

fn read_request(stream: &mut impl BufRead) -> Vec<String> {
    stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn is_logged_in(request: &[String]) -> bool {
    request.iter().any(|line| line.ends_with(LOGIN))
}

/// Motion JPEG over HTTP.
pub struct Camera {
    pub address: String,
    mode: Arc<Mutex<Mode>>,
}

impl Camera {
    pub fn start(mode: Mode) -> Self {
        let mode = Arc::new(Mutex::new(mode));
        let shared = mode.clone();
        Self { address: listen("http", move |stream| send_jpegs(stream, &shared)), mode }
    }

    pub fn set(&self, mode: Mode) {
        *self.mode.lock().unwrap() = mode;
    }
}

fn send_jpegs(mut stream: BufReader<TcpStream>, mode: &Mutex<Mode>) -> Result<()> {
    let (is_allowed, stream) = (is_logged_in(&read_request(&mut stream)), stream.get_mut());
    if !is_allowed {
        return write!(stream, "HTTP/1.0 {REFUSAL}\r\n\r\n");
    }
    write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n")?;
    for number in 0.. {
        let now = *mode.lock().unwrap();
        match now {
            Mode::Off => break,
            Mode::Stall => {}
            Mode::Show(scene) => {
                let jpeg = jpeg(scene, number);
                write!(stream, "--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len())?;
                stream.write_all(&[&jpeg, &b"\r\n"[..]].concat())?;
            }
        }
        thread::sleep(Duration::from_millis(30));
    }
    Ok(())
}

/// One JPEG for each request.
pub fn snapshots(scene: usize) -> String {
    listen("http", move |mut stream| {
        read_request(&mut stream);
        let jpeg = jpeg(scene, 0);
        write!(
            stream.get_mut(),
            "HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
            jpeg.len()
        )?;
        stream.get_mut().write_all(&jpeg)
    })
}

fn jpeg(scene: usize, number: u64) -> Vec<u8> {
    let mut jpeg = Cursor::new(Vec::new());
    frame(scene, number).write_to(&mut jpeg, image::ImageFormat::Jpeg).unwrap();
    jpeg.into_inner()
}

/// Plays an MPEG transport stream to each RTSP client that asks for TCP, and hangs up.
pub fn rtsp(transport_stream: Vec<u8>) -> String {
    listen("rtsp", move |mut stream| {
        loop {
            let request = read_request(&mut stream);
            let header = |name| request.iter().find(|line| line.starts_with(name)).cloned().unwrap_or_default();
            let description = "v=0\r\ns=camera\r\nm=video 0 RTP/AVP 33\r\na=control:track\r\n";
            let (status, body) = match request.first().and_then(|line| line.split(' ').next()) {
                None => return Ok(()),
                _ if !is_logged_in(&request) => (REFUSAL.to_owned(), ""),
                Some("DESCRIBE") => ("200 OK".to_owned(), description),
                Some("SETUP") if !header("Transport").contains("TCP") => ("461 Unsupported".to_owned(), ""),
                Some("SETUP") => (format!("200 OK\r\nSession: 1\r\n{}", header("Transport")), ""),
                Some(_) => ("200 OK".to_owned(), ""),
            };
            write!(
                stream.get_mut(),
                "RTSP/1.0 {status}\r\n{}\r\nContent-Length: {}\r\n\r\n{body}",
                header("CSeq"),
                body.len()
            )?;
            if request[0].starts_with("PLAY") {
                for (payload, sequence) in transport_stream.chunks(7 * 188).zip(0u16..) {
                    let (length, sequence) = ((12 + payload.len() as u16).to_be_bytes(), sequence.to_be_bytes());
                    stream
                        .get_mut()
                        .write_all(&[b"$\0", &length[..], &[0x80, 33], &sequence, &[0; 8], payload].concat())?;
                    thread::sleep(Duration::from_millis(20));
                }
                return Ok(());
            }
        }
    })
}
