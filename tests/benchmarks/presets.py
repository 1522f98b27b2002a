"""Time from start to exit and peak memory of `edge-cli train` for each preset, from an empty cache.

It needs GNU time.

The peer decodes as many pictures and runs as many views, and trains nothing. It is Pillow with ONNX Runtime in int8 on
the CPU, or with PyTorch in f16 on a GPU.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from product import EDGE_CLI, measure

VIEWS = {"fast": 1, "balanced": 5, "paper": 21}
HERE = Path(__file__).parent


def draw(folder: Path, count: int) -> list[Path]:
    """From each class in turn."""
    classes = [
        sorted(pictures.iterdir()) for pictures in sorted(folder.resolve().iterdir())
    ]
    return list(itertools.chain.from_iterable(zip(*classes, strict=False)))[:count]


def peer_command(device: str) -> list[str | Path]:
    if device != "cpu":
        return [sys.executable, HERE / "torch_tagger.py"]
    import peers

    return [sys.executable, HERE / "onnx_tagger.py", peers.onnx_int8()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="one folder a class, and 1,000 pictures or more"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--binary", type=Path, default=EDGE_CLI)
    parser.add_argument(
        "--peer-at",
        type=int,
        default=100,
        help="the one number of pictures that the peer runs",
    )
    options = parser.parse_args()
    peer = peer_command(options.device)
    general = [f"--device={options.device}", "--streams=object"]
    with tempfile.TemporaryDirectory() as folder:
        # A home of its own spares the user's cache.
        os.environ["EDGE_CLI_HOME"] = folder
        # The first run on a GPU chooses its kernel.
        subprocess.run(
            [options.binary, "bench", "--runs=1", *general],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        listed = Path(folder, "pictures.txt")
        train = [
            options.binary,
            "train",
            f"--list={listed}",
            "-o",
            f"{folder}/trained.head",
            *general,
        ]
        for (preset, views), count in itertools.product(VIEWS.items(), [100, 1000]):
            pictures = draw(options.folder, count)
            listed.write_text("".join(f"{picture}\n" for picture in pictures))
            subprocess.run(
                [options.binary, "cache", "clear"], capture_output=True, check=True
            )
            ours = measure([*train, f"--preset={preset}"], 1)
            theirs = (
                f"  peer {measure([*peer, '224', str(views), *pictures], 1)}"
                if count == options.peer_at
                else ""
            )
            print(f"{preset:10}{len(pictures):5} pictures {ours}{theirs}", flush=True)


if __name__ == "__main__":
    main()
