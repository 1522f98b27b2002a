//! What the one argument names, and the command that turns it into a stream of PPM frames.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use url::Url;

use super::decoder::cannot_start;
use crate::io::Usage;
use crate::io::secrets::Secrets;
use crate::io::terminal::text_of;

/// Brings the shorter side down to 720, past which pixels only cost time in the pipe.
const SHRINK: &str = "scale=w='iw*min(1,720/min(iw,ih))':h='ih*min(1,720/min(iw,ih))':flags=area";

pub struct Source {
    kind: Kind,
    /// Safe to show.
    pub name: String,
    pub secrets: Secrets,
}

enum Kind {
    File { path: PathBuf, rate: f64 },
    Camera(PathBuf),
    Stream { scheme: String, address: String },
    Pipeline(String),
}

impl Source {
    pub fn parse(argument: &OsStr) -> Result<Self> {
        let text = text_of(argument);
        let secrets = Secrets::in_text(&text);
        let camera = |path: &Path| (Kind::Camera(path.to_owned()), text_of(path));
        let (kind, name) = match text.split_once("://") {
            _ if text.starts_with("/dev/video") || text.starts_with("/dev/v4l/") => camera(argument.as_ref()),
            _ if Path::new(argument).exists() => (open_file(argument.as_ref()).context(text.clone())?, text),
            _ if text.parse::<u8>().is_ok() => camera(format!("/dev/video{text}").as_ref()),
            _ if text.starts_with("gst:") || text.contains(" ! ") => {
                (Kind::Pipeline(text.trim_start_matches("gst:").to_owned()), "the GStreamer pipeline".to_owned())
            }
            Some(("v4l2", path)) => camera(path.as_ref()),
            Some(("csi", sensor)) => {
                let sensor = sensor.parse().map_err(|_| Usage("csi:// takes a sensor's number, as in csi://0"))?;
                (Kind::Pipeline(csi_pipeline(sensor)), text)
            }
            Some(_) => stream(&text)?,
            None => bail!("there is no file {}", secrets.hide(&text)),
        };
        Ok(Self { kind, name, secrets })
    }

    /// A file's frames a second. Every other source is live, and has none.
    pub fn file_rate(&self) -> Option<f64> {
        if let Kind::File { rate, .. } = self.kind { Some(rate) } else { None }
    }

    /// Frames go to `frames`. A file is sampled at `rate`. Unless `full_size`, large frames are shrunk.
    pub fn command(&self, frames: Stdio, rate: Option<f64>, full_size: bool) -> Command {
        let mut ffmpeg = Command::new("ffmpeg");
        ffmpeg.args(["-nostdin", "-hide_banner", "-loglevel", "error"]);
        if self.file_rate().is_none() {
            // Threads that take a frame each would hold as many back. And left alone, ffmpeg studies
            // some streams for five seconds before it gives a frame.
            ffmpeg.args(["-thread_type", "slice", "-fpsprobesize", "0", "-analyzeduration", "500000"]);
        }
        match &self.kind {
            Kind::Pipeline(pipeline) => return gstreamer(pipeline, frames),
            Kind::File { path, .. } => ffmpeg.arg("-i").arg(local(path)),
            Kind::Camera(path) => ffmpeg.args(["-f", "v4l2", "-i"]).arg(path),
            Kind::Stream { scheme, address } => ffmpeg.args(network_options(scheme)).args(["-i", address]),
        };
        // Numbering the frames 0, 1, 2 at one a second stops ffmpeg from repeating or dropping any.
        // Its option for that has no one name from JetPack 4's version to today's.
        let sampling = rate.map(|rate| format!("fps={rate}:start_time=0:round=up"));
        let filters = [sampling.as_deref(), (!full_size).then_some(SHRINK), Some("settb=1,setpts=N")];
        let filters = filters.into_iter().flatten().collect::<Vec<_>>().join(",");
        ffmpeg.args(["-map", "0:V:0", "-vf", &filters, "-r", "1", "-pix_fmt", "rgb24", "-c:v", "ppm", "-threads", "1"]);
        ffmpeg.args(["-f", "image2pipe", "-flush_packets", "1", "pipe:1"]).stdin(Stdio::null()).stdout(frames);
        ffmpeg
    }
}

/// Without the prefix, a colon or a leading dash in the name would mean something to ffmpeg.
fn local(path: &Path) -> OsString {
    [OsStr::new("file:"), path.as_os_str()].join(OsStr::new(""))
}

fn open_file(path: &Path) -> Result<Kind> {
    ensure!(path.is_file(), "it is not a video file; for a folder of pictures, use `edge-cli tag`");
    let mut ffprobe = Command::new("ffprobe");
    ffprobe.args(["-loglevel", "error", "-select_streams", "V:0", "-of", "json", "-show_entries"]);
    let output = ffprobe.arg("stream=avg_frame_rate,r_frame_rate").arg(local(path)).output();
    let output = output.map_err(|error| cannot_start(&ffprobe, error))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let cause = complaint.trim_end().rsplit(": ").next().unwrap_or_default();
    ensure!(output.status.success(), "ffmpeg cannot read it as a video: {cause}");

    let found: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let rate = ["avg_frame_rate", "r_frame_rate"].into_iter().find_map(|name| {
        let (frames, seconds) = found["streams"][0][name].as_str()?.split_once('/')?;
        Some(frames.parse::<f64>().ok()? / seconds.parse::<f64>().ok()?).filter(|rate| rate.is_normal())
    });
    // A browser's recording states its clock, of 1,000 ticks a second, and no frame rate.
    let rate = rate.map(|rate| if rate < 1000.0 { rate } else { 30.0 });
    Ok(Kind::File { path: path.to_owned(), rate: rate.context("it has no video stream")? })
}

/// No message quotes the address, which may hold a password.
fn stream(address: &str) -> Result<(Kind, String)> {
    let malformed = Usage("the address is malformed; in a password, write / as %2F, ? as %3F and # as %23");
    let url = Url::parse(address).ok().filter(Url::has_host).ok_or(malformed)?;
    let scheme = url.scheme().to_owned();
    let known = ["rtsp", "rtsps", "http", "https"].contains(&scheme.as_str());
    ensure!(known, Usage("a source's address starts with rtsp://, rtsps://, http://, https://, v4l2:// or csi://"));
    // With a later @, what looks like a host and port may be a name and the start of a password.
    let name = if url[url::Position::BeforePath..].contains('@') {
        format!("the {scheme} stream")
    } else {
        format!("{scheme}://{}", &url[url::Position::BeforeHost..url::Position::AfterPort])
    };
    // ffmpeg knows schemes in lower case only, and cameras are particular about the rest.
    let address = format!("{scheme}://{}", address.split_once("://").unwrap_or_default().1);
    Ok((Kind::Stream { scheme, address }, name))
}

fn network_options(scheme: &str) -> Vec<OsString> {
    let trusted = std::env::var_os("SSL_CERT_FILE").into_iter().flat_map(|file| ["-ca_file".into(), file]);
    match scheme {
        // Over UDP, a busy board loses packets and the picture smears.
        "rtsp" => vec!["-rtsp_flags".into(), "prefer_tcp".into()],
        "https" => ["-tls_verify".into(), "1".into()].into_iter().chain(trusted).collect(),
        _ => Vec::new(),
    }
}

fn csi_pipeline(sensor: u8) -> String {
    format!(
        "nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1 \
         ! nvvidconv ! video/x-raw,format=BGRx"
    )
}

fn gstreamer(pipeline: &str, frames: Stdio) -> Command {
    // Pipelines are passed around with OpenCV's sink on the end, and with a shell's quotes.
    let pipeline = pipeline
        .rsplit_once('!')
        .filter(|(_, last)| last.trim().starts_with("appsink"))
        .map_or(pipeline, |(rest, _)| rest);
    let words = pipeline.split_whitespace().map(|word| word.trim_matches('\''));
    let mut command = Command::new("gst-launch-1.0");
    // In English, so that its verdict on the pipeline can be recognised.
    command.env("LANGUAGE", "C").args(["--quiet", "--no-fault", "--"]).args(words);
    // NVIDIA's elements chatter on standard output, so the frames leave by descriptor 0.
    command.args("! videoconvert ! video/x-raw,format=RGB ! pnmenc ! fdsink fd=0".split(' '));
    command.stdin(frames).stdout(Stdio::null());
    command
}
