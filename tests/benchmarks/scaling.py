"""Processor time and memory of `edge-cli train` on a tenth of some pictures and on all, with their features cached."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from presets import draw
from product import EDGE_CLI


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to edge-cli. It needs GNU time."
    )
    parser.add_argument("folder", type=Path, help="one folder a class, all of one size")
    options, recipe = parser.parse_known_args()
    pictures = draw(options.folder, 10**9)
    with tempfile.TemporaryDirectory() as folder:
        fill: list[str | Path] = [
            EDGE_CLI,
            "features",
            options.folder,
            "-o",
            f"{folder}/f.npy",
            *recipe,
        ]
        subprocess.run(fill, capture_output=True, check=True)
        listed = Path(folder, "pictures.txt")
        for classifier in ["logistic", "svm", "knn"]:
            for count in [len(pictures) // 10, len(pictures)]:
                listed.write_text(
                    "".join(f"{picture}\n" for picture in pictures[:count])
                )
                train = [
                    f"--list={listed}",
                    "-o",
                    f"{folder}/f.head",
                    f"--classifier={classifier}",
                    *recipe,
                ]
                command: list[str | Path] = [
                    "time",
                    "-f",
                    "%U %S %M",
                    EDGE_CLI,
                    "train",
                    *train,
                ]
                user, system, peak = subprocess.run(
                    command, capture_output=True, check=True
                ).stderr.split()[-3:]
                seconds, megabytes = float(user) + float(system), int(peak) * 1024 / 1e6
                print(
                    f"{classifier:9}{count:6} pictures {seconds:6.1f} core-seconds {megabytes:5.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
