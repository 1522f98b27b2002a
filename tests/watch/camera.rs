//! Cameras over HTTP on loopback. The stream wants the login `me:hunter@2`.

use std::io::{BufRead, BufReader, Cursor, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use image::imageops::thumbnail;

use super::frame;

const LOGIN: &str = "Basic bWU6aHVudGVyQDI=";
pub const REFUSAL: &str = "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\"";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Show(usize),
    /// At a quarter of the area.
    ShowSmall(usize),
    /// A frame every 12 seconds.
    ShowSlowly(usize),
    /// Keeps its connections, and sends nothing.
    Stall,
    /// Closes them.
    Off,
}

pub fn listen(
    scheme: &str,
    serve: impl Fn(BufReader<TcpStream>) -> Result<()> + Clone + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!(
        "{scheme}://me:hunter%402@{}/live",
        listener.local_addr().unwrap()
    );
    thread::spawn(move || {
        for (stream, serve) in listener.incoming().flatten().zip(std::iter::repeat(serve)) {
            thread::spawn(move || serve(BufReader::new(stream)));
        }
    });
    address
}

pub fn read_request(stream: &mut impl BufRead) -> Vec<String> {
    stream
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect()
}

pub fn is_logged_in(request: &[String]) -> bool {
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
        Self {
            address: listen("http", move |stream| send_jpegs(stream, &shared)),
            mode,
        }
    }

    pub fn set(&self, mode: Mode) {
        *self.mode.lock().unwrap() = mode;
    }
}

fn send_jpegs(mut stream: BufReader<TcpStream>, mode: &Mutex<Mode>) -> Result<()> {
    let is_allowed = is_logged_in(&read_request(&mut stream));
    let stream = stream.get_mut();
    if !is_allowed {
        return write!(stream, "HTTP/1.0 {REFUSAL}\r\n\r\n");
    }
    write!(
        stream,
        "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n"
    )?;
    for number in 0.. {
        let now = *mode.lock().unwrap();
        match now {
            Mode::Off => break,
            Mode::Stall => {}
            Mode::ShowSlowly(_) if number % 400 != 0 => {}
            Mode::Show(scene) | Mode::ShowSmall(scene) | Mode::ShowSlowly(scene) => {
                let jpeg = jpeg(
                    scene,
                    number,
                    if now == Mode::ShowSmall(scene) {
                        64
                    } else {
                        128
                    },
                );
                write!(
                    stream,
                    "--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
                    jpeg.len()
                )?;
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
        let jpeg = jpeg(scene, 0, 128);
        write!(
            stream.get_mut(),
            "HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
            jpeg.len()
        )?;
        stream.get_mut().write_all(&jpeg)
    })
}

pub fn jpeg(scene: usize, number: u64, side: u32) -> Vec<u8> {
    let mut jpeg = Cursor::new(Vec::new());
    thumbnail(&frame(scene, number), side, side)
        .write_to(&mut jpeg, image::ImageFormat::Jpeg)
        .unwrap();
    jpeg.into_inner()
}
