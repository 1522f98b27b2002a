"""The peer of `edge-cli tag`, in Pillow and ONNX Runtime: onnx_tagger.py MODEL PHOTO...

It decodes each photo and runs the five views of `places100`. It has no head, which favours it.
"""

import sys

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]
SIDE = 128


def prepare(photo: Image.Image, side: int) -> Floats:
    pixels = np.asarray(photo.convert("RGB").resize((side, side), Image.Resampling.BILINEAR)) / 255
    scaled = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(scaled.transpose(2, 0, 1), dtype=np.float32)


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    for path in sys.argv[2:]:
        with Image.open(path) as photo:
            whole, double = prepare(photo, SIDE), prepare(photo, 2 * SIDE)
        quadrants = [double[:, y : y + SIDE, x : x + SIDE] for y in (0, SIDE) for x in (0, SIDE)]
        print(path, session.run(None, {"pixels": np.stack([whole, *quadrants])})[0].sum())


if __name__ == "__main__":
    main()
