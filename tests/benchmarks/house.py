"""Four 720p cameras with six questions at two frames a second, in one process; then one camera is lost.

Gives memory, processor time and the gaps between each sensor's events. The clip changes scene every two seconds.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from product import EDGE_CLI, ROOT

SECONDS = 20
QUESTIONS = [2, 2, 1, 1]
FIRST_PORT = 28820


def write_clip(path: Path) -> None:
    photos = [
        ROOT / "web/page/samples" / name for name in ("pagoda.jpg", "mountains.jpg")
    ]
    inputs = [
        word
        for photo in photos
        for word in ("-loop", "1", "-framerate", "15", "-t", "2", "-i", str(photo))
    ]
    pans = "".join(
        f"[{at}]scale=1400:800,crop=1280:720:50*t:0,setsar=1[v{at}];" for at in (0, 1)
    )
    encoding = [
        "-filter_complex",
        f"{pans}[v0][v1]concat",
        "-g",
        "15",
        "-bf",
        "0",
        "-pix_fmt",
        "yuv420p",
    ]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, *encoding, path], check=True)


def write_config(path: Path) -> None:
    text = ""
    for camera, questions in enumerate(QUESTIONS):
        text += f"[[camera]]\nname = 'c{camera}'\nsource = 'http://127.0.0.1:{FIRST_PORT + camera}'\n"
        for question in range(questions):
            text += f"[[camera.question]]\nname = 'q{question}'\nfps = 2\nthreshold = 0\nhold = 1\n"
            text += f"region = '{10 * question}%,0,90%,100%'\n"
    path.write_text(text)


def serve(clip: Path, port: int) -> subprocess.Popen[bytes]:
    sending = ["-c", "copy", "-f", "mpegts", "-listen", "1", f"http://127.0.0.1:{port}"]
    return subprocess.Popen(
        [
            "ffmpeg",
            "-v",
            "quiet",
            "-nostdin",
            "-re",
            "-stream_loop",
            "-1",
            "-i",
            clip,
            *sending,
        ]
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clip, config = Path(folder, "clip.mp4"), Path(folder, "house.toml")
        write_clip(clip)
        write_config(config)
        cameras = [serve(clip, FIRST_PORT + camera) for camera in range(len(QUESTIONS))]
        command: list[str | Path] = [
            EDGE_CLI,
            "watch",
            "--config",
            config,
            "--json",
            "--device",
            "cpu",
        ]
        watch = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=sys.stderr)
        time.sleep(SECONDS)
        ticks = Path(f"/proc/{watch.pid}/stat").read_text().split()[13:15]
        cameras[0].kill()
        lost = time.time()
        time.sleep(SECONDS)
        status = dict(
            line.split(":", 1)
            for line in Path(f"/proc/{watch.pid}/status").read_text().splitlines()
        )
        watch.terminate()
        lines = watch.communicate()[0].splitlines()
        for camera in cameras:
            camera.kill()

    times = defaultdict(list)
    for event in map(json.loads, lines):
        times[event["name"]].append(event["time"])
    peak = int(status["VmHWM"].split()[0]) * 1024 / 1e6
    print(
        f"Beside the decoders: {peak:.0f} MB, and {sum(map(int, ticks)) / SECONDS:.0f}% of a core"
    )
    for name, moments in sorted(times.items()):
        before, after = (
            [b - a for a, b in pairwise(moments) if (b > lost) == late]
            for late in (False, True)
        )
        print(
            f"{name}: longest gap {max(before):.1f} s, and after the loss {max(after, default=float('nan')):.1f} s"
        )


if __name__ == "__main__":
    main()
