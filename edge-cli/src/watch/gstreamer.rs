//! GStreamer as a decoder.

use std::process::{Command, Stdio};

pub fn csi_pipeline(sensor: u8) -> String {
    format!(
        "nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width=1280,height=720,framerate=30/1 \
         ! nvvidconv ! video/x-raw,format=BGRx"
    )
}

pub fn command(pipeline: &str, frames: Stdio) -> Command {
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
