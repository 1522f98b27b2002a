//! An H.265 camera on loopback, with the login of the others.

use std::io::{BufReader, Result, Write};
use std::net::{TcpStream, UdpSocket};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::camera::{REFUSAL, is_logged_in, listen, read_request};
use crate::support::fixture;

const LONGEST_PIECE: usize = 1400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    RefusesUdp,
    RefusesTcp,
    AnswersTcpWithUdp,
    StartsBetweenKeyFrames,
}

/// Its address. It loops `still.h265`.
pub fn start(habit: Habit) -> String {
    listen("rtsp", move |stream| converse(stream, habit))
}

fn units() -> Vec<Vec<u8>> {
    let bytes = std::fs::read(fixture("videos/still.h265")).unwrap();
    let starts: Vec<_> = (0..bytes.len())
        .filter(|&at| bytes[at..].starts_with(&[0, 0, 1]))
        .chain([bytes.len()])
        .collect();
    let trimmed = |unit: &[u8]| unit[..=unit.iter().rposition(|&byte| byte != 0).unwrap()].to_vec();
    starts
        .windows(2)
        .map(|span| trimmed(&bytes[span[0] + 3..span[1]]))
        .collect()
}

fn kind(unit: &[u8]) -> u8 {
    unit[0] >> 1 & 63
}

fn converse(mut stream: BufReader<TcpStream>, habit: Habit) -> Result<()> {
    let units = units();
    let udp = UdpSocket::bind("127.0.0.1:0")?;
    let [vps, sps, pps] = [32, 33, 34].map(|wanted| {
        BASE64_STANDARD.encode(units.iter().find(|unit| kind(unit) == wanted).unwrap())
    });
    let description = format!(
        "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H265/90000\r\n\
         a=fmtp:96 sprop-vps={vps};sprop-sps={sps};sprop-pps={pps}\r\na=control:track\r\n"
    );
    loop {
        let request = read_request(&mut stream);
        let header = |name| {
            request
                .iter()
                .find(|line| line.starts_with(name))
                .cloned()
                .unwrap_or_default()
        };
        let agreed = |transport: &str| format!("200 OK\r\nSession: 1\r\n{transport}");
        let transport = header("Transport");
        let port = transport
            .split_once("client_port=")
            .and_then(|(_, ports)| ports.split('-').next());
        let Some(verb) = request.first().and_then(|line| line.split(' ').next()) else {
            return Ok(());
        };
        let status = match (verb, port, habit) {
            _ if !is_logged_in(&request) => REFUSAL.to_owned(),
            ("SETUP", Some(_), Habit::RefusesUdp) | ("SETUP", None, Habit::RefusesTcp) => {
                "461 Unsupported".to_owned()
            }
            ("SETUP", None, Habit::AnswersTcpWithUdp) => agreed(&transport.replace("/TCP", "")),
            ("SETUP", Some(port), _) => udp
                .connect(format!("127.0.0.1:{port}"))
                .map(|()| agreed(&transport))?,
            ("SETUP", ..) => agreed(&transport),
            _ => "200 OK".to_owned(),
        };
        let tcp = stream.get_mut();
        let body = if verb == "DESCRIBE" && status == "200 OK" {
            &*description
        } else {
            ""
        };
        let reply = format!(
            "RTSP/1.0 {status}\r\n{}\r\nContent-Length: {}\r\n\r\n{body}",
            header("CSeq"),
            body.len()
        );
        tcp.write_all(reply.as_bytes())?;
        if verb == "PLAY" {
            let skipped = if habit == Habit::StartsBetweenKeyFrames {
                5
            } else {
                0
            };
            return play(&units, skipped, |packet| match udp.peer_addr() {
                Ok(_) => udp.send(packet).map(drop),
                Err(_) => {
                    tcp.write_all(&[b"$\0", &(packet.len() as u16).to_be_bytes(), packet].concat())
                }
            });
        }
    }
}

fn play(units: &[Vec<u8>], skipped: u32, mut send: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut frames = 0u32;
    let mut sequence = 0u16;
    for unit in units.iter().cycle() {
        let is_frame = kind(unit) < 32;
        let pieces = if frames < skipped {
            Vec::new()
        } else {
            pieces(unit)
        };
        for (at, piece) in pieces.iter().enumerate() {
            sequence = sequence.wrapping_add(1);
            let start = [0x80, 96 | u8::from(is_frame && at + 1 == pieces.len()) << 7];
            send(
                &[
                    &start[..],
                    &sequence.to_be_bytes(),
                    &(9000 * frames).to_be_bytes(),
                    &[1; 4],
                    piece,
                ]
                .concat(),
            )?;
        }
        frames += u32::from(is_frame);
        thread::sleep(Duration::from_millis(if is_frame { 50 } else { 0 }));
    }
    Ok(())
}

/// RFC 7798's fragmentation units.
fn pieces(unit: &[u8]) -> Vec<Vec<u8>> {
    let chunks: Vec<_> = unit[2..].chunks(LONGEST_PIECE).collect();
    let piece = |(at, chunk): (usize, &&[u8])| {
        let flags = u8::from(at == 0) << 7 | u8::from(at + 1 == chunks.len()) << 6;
        [&[49 << 1, unit[1], kind(unit) | flags], *chunk].concat()
    };
    if chunks.len() > 1 {
        chunks.iter().enumerate().map(piece).collect()
    } else {
        vec![unit.to_vec()]
    }
}
