"""The peer of `edge-cli watch`, in ffmpeg, Pillow and ONNX Runtime: onnx_watcher.py MODEL ADDRESS

It runs the newest frame, at 720p, through the one view of `places100-fast`, and prints that frame's number.
It has no head and no smoothing, which favours it.
"""

import json
import queue
import subprocess
import sys
import threading

import onnxruntime
from PIL import Image

from onnx_tagger import prepare

SIDE = 128
SIZE = (1280, 720)


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    command = [
        "ffmpeg",
        "-v",
        "quiet",
        "-thread_type",
        "slice",
        "-i",
        sys.argv[2],
        "-vf",
        "scale=1280:720:flags=area,settb=1,setpts=N",
        "-r",
        "1",
    ]
    decoder = subprocess.Popen(
        [
            *command,
            "-threads",
            "1",
            "-flush_packets",
            "1",
            "-f",
            "rawvideo",
            "-pix_fmt",
            "rgb24",
            "-",
        ],
        stdout=subprocess.PIPE,
    )
    newest: queue.LifoQueue[tuple[int, bytes]] = queue.LifoQueue()

    def read() -> None:
        assert decoder.stdout
        number = 0
        while pixels := decoder.stdout.read(3 * SIZE[0] * SIZE[1]):
            with newest.mutex:
                newest.queue.clear()
            newest.put((number, pixels))
            number += 1

    threading.Thread(target=read, daemon=True).start()
    while True:
        number, pixels = newest.get()
        session.run(
            None, {"pixels": prepare(Image.frombytes("RGB", SIZE, pixels), SIDE)[None]}
        )
        print(json.dumps({"frame": number}), flush=True)


if __name__ == "__main__":
    main()
