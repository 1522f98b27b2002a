"""The peer of `edge-cli tag`, in Pillow and ONNX Runtime: onnx_tagger.py MODEL SIDE VIEWS PHOTO...

It decodes each photo and runs that many views. It has no head, which favours it.
"""

import sys
from typing import IO

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]


def prepare(photo: Image.Image, side: int) -> Floats:
    pixels = (
        np.asarray(photo.convert("RGB").resize((side, side), Image.Resampling.BILINEAR))
        / 255
    )
    scaled = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(scaled.transpose(2, 0, 1), dtype=np.float32)


def views(path: str | IO[bytes], side: int, count: int) -> Floats:
    """The whole picture, and then its quadrants over and over in place of other slices."""
    with Image.open(path) as photo:
        # A large JPEG is decoded reduced, as edge-cli does.
        photo.draft("RGB", (5 * side, 5 * side))
        whole = prepare(photo, side)
        if count == 1:
            return whole[None]
        double = prepare(photo, 2 * side)
    quadrants = [
        double[:, y : y + side, x : x + side] for y in (0, side) for x in (0, side)
    ]
    return np.stack([whole, *quadrants * (count // 4)])


def main() -> None:
    model, side, count, *paths = sys.argv[1:]
    session = onnxruntime.InferenceSession(model)
    for path in paths:
        print(
            path,
            session.run(None, {"pixels": views(path, int(side), int(count))})[0].sum(),
        )


if __name__ == "__main__":
    main()
