"""Rate, frame age, load and memory of `edge-cli watch` on a 30 fps H.264 stream, beside a Python peer. Linux only."""

import argparse
import itertools
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import peers
from product import EDGE_CLI, ROOT

FPS = 30
# Frames before this are the backlog of ffmpeg's look at the stream.
SETTLED = 10 * FPS


def encode_frames(folder: Path, height: int) -> list[bytes]:
    """Each frame's part of an MPEG transport stream that pans over the samples, cutting every half second."""
    photos = sorted(map(str, (ROOT / "web/page/samples").glob("*.jpg")))
    inputs = [
        word
        for photo in photos
        for word in ["-loop", "1", "-framerate", str(FPS), "-t", "0.5", "-i", photo]
    ]
    pan = f"scale=1600:900,crop=1280:720:n*16:n*8,scale=-2:{height},setsar=1"
    pans = "".join(f"[{at}]{pan}[v{at}];" for at in range(len(photos)))
    graph = (
        pans
        + "".join(f"[v{at}]" for at in range(len(photos)))
        + f"concat=n={len(photos)}"
    )
    clip = folder / "clip.ts"
    coding = [
        "-pix_fmt",
        "yuv420p",
        "-tune",
        "zerolatency",
        "-b:v",
        f"{height // 180}M",
    ]
    subprocess.run(
        ["ffmpeg", "-v", "error", *inputs, "-filter_complex", graph, *coding, clip],
        check=True,
    )
    listing = subprocess.check_output(
        ["ffprobe", "-v", "error", "-show_entries", "packet=pos", "-of", "json", clip]
    )
    stream = clip.read_bytes()
    starts = [0] + [int(packet["pos"]) for packet in json.loads(listing)["packets"][1:]]
    return [
        stream[start:end] for start, end in itertools.pairwise([*starts, len(stream)])
    ]


def play(server: socket.socket, frames: list[bytes], sent: list[float]) -> None:
    """Serves one client in real time, until it leaves."""
    with server.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        start = time.monotonic()
        for number, frame in enumerate(itertools.cycle(frames)):
            sent.append(start + number / FPS)
            time.sleep(max(0, sent[-1] - time.monotonic()))
            try:
                client.sendall(frame)
            except OSError:
                return


def figures(process: int, file: str, fields: slice) -> list[int]:
    """Its own sum of some fields of a file in /proc, and then each child's."""
    family = [
        str(process),
        *subprocess.check_output(["pgrep", "-P", str(process)], text=True).split(),
    ]
    return [
        sum(map(int, Path(f"/proc/{member}/{file}").read_text().split()[fields]))
        for member in family
    ]


def measure(
    name: str, command: list[str | Path], frames: list[bytes], seconds: int
) -> None:
    sent: list[float] = []
    ages: list[float] = []
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=play, args=(server, frames, sent), daemon=True).start()
    address = f"http://127.0.0.1:{server.getsockname()[1]}/"
    watcher = subprocess.Popen(
        [*command, address], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )

    def note_ages() -> None:
        for line in watcher.stdout or []:
            if (number := json.loads(line)["frame"]) >= SETTLED:
                ages.append(1000 * (time.monotonic() - sent[number]))

    threading.Thread(target=note_ages, daemon=True).start()
    memory = []
    for _ in range(10):
        time.sleep(seconds / 10)
        memory.append(
            [pages * 4096 / 1e6 for pages in figures(watcher.pid, "statm", slice(1, 2))]
        )
    ticks = figures(watcher.pid, "stat", slice(13, 15))
    watcher.terminate()
    summary = re.search(r"In all: .*", watcher.stderr.read() if watcher.stderr else "")
    print(
        f"{name}\n  {summary[0] if summary else f'{len(ages) * FPS / (len(sent) - SETTLED):.1f} fps'}"
    )
    # Under --fps, the decoder drops frames uncounted.
    if ages and not any("--fps" in str(word) for word in command):
        print(
            f"  Age at the result: median {statistics.median(ages):.0f} ms, worst {max(ages):.0f} ms, of {len(ages)}"
        )
    print(
        "  Of a core, itself + ffmpeg:",
        " + ".join(f"{part / seconds:.0f}%" for part in ticks),
    )
    print(
        "  MB, itself + ffmpeg:",
        ", ".join("+".join(f"{part:.0f}" for part in sample) for sample in memory),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--height", type=int, default=720)
    parser.add_argument(
        "--alone", action="store_true", help="leave out the peer, as for a long run"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        frames = encode_frames(Path(folder), arguments.height)
    # With no holding, each cut gives an event, and so a frame to time.
    ours: list[str | Path] = [
        EDGE_CLI,
        "watch",
        "--json",
        "--hold=1",
        "--head=places100-fast",
        "--device=cpu",
    ]
    measure("edge-cli", ours, frames, arguments.seconds)
    measure("edge-cli --fps 2", [*ours, "--fps=2"], frames, arguments.seconds)
    if not arguments.alone:
        peer: list[str | Path] = [
            sys.executable,
            Path(__file__).with_name("onnx_watcher.py"),
            peers.onnx_int8(),
        ]
        measure("Pillow and ONNX Runtime int8", peer, frames, arguments.seconds)


if __name__ == "__main__":
    main()
