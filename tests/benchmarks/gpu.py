"""Builds edge-cli, checks each of its GPU kernels against the golden, and times them beside PyTorch with cuDNN in f16.

It needs NumPy, PyTorch with CUDA, and the object backbone in EDGE_CLI_HOME or a way to fetch it.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from product import EDGE_CLI, FIXTURES, ROOT

PHOTO = FIXTURES / "golden/coffee.png"
STAGES = [[64, 64], [128, 128], [256, 256, 256], [512, 512, 512], [512, 512, 512]]
RUNS = 50


def pytorch_ms(views: int, device: str) -> float:
    """From 8-bit pixels on the host to pool5's averages on the host, as edge-cli is timed. Weights are random."""
    layers, inputs = [], 3
    for stage in STAGES:
        for outputs in stage:
            layers += [torch.nn.Conv2d(inputs, outputs, 3, padding=1), torch.nn.ReLU(inplace=True)]
            inputs = outputs
        layers.append(torch.nn.MaxPool2d(2))
    trunk = torch.nn.Sequential(*layers).to(device, torch.float16, memory_format=torch.channels_last)
    pixels = torch.randint(256, (views, 224, 224, 3), dtype=torch.uint8)
    torch.backends.cudnn.benchmark = True
    times = []
    with torch.inference_mode():
        for _ in range(RUNS):
            start = time.perf_counter()
            trunk((pixels.to(device).permute(0, 3, 1, 2).half() - 115) / 58).mean((2, 3)).cpu()
            times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def run(binary: Path, device: str, kernel: str, *arguments: str | Path) -> Any:
    command = [binary, *arguments, "--json", "--no-cache", "--streams=object", f"--device={device}"]
    environment = os.environ | {"EDGE_CLI_GPU_KERNEL": kernel}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def golden_cosine(binary: Path, device: str, kernel: str) -> float:
    """The lower of OP's and OW's."""
    golden = json.loads(PHOTO.with_suffix(".json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        run(binary, device, kernel, "features", PHOTO, "-o", f"{folder}/f.npy", "--raw", "--preset=paper")
        pairs = zip(np.load(f"{folder}/f.npy").reshape(2, 512), [golden["OP"], golden["OW"]], strict=True)
    return float(np.min([ours @ wanted / np.linalg.norm(ours) / np.linalg.norm(wanted) for ours, wanted in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="one that is built already")
    parser.add_argument("--cuda", action="store_true", help="build with the cuda feature too")
    options = parser.parse_args()
    binary = options.binary or EDGE_CLI
    if not options.binary:
        features = ["--features=cuda"] if options.cuda else []
        subprocess.run(["cargo", "build", "--release", "--locked", *features], cwd=ROOT, check=True)

    peer = [pytorch_ms(views, "cuda") for views in (1, 21)]
    print(f"{torch.cuda.get_device_name()}\n{'':28}{'Batch 1':>12}{'Batch 21':>12}  Cosine to the golden")
    print(f"{f'PyTorch {torch.__version__}, f16':28}{peer[0]:9.2f} ms{peer[1]:9.2f} ms")
    sound, failed = [], False
    for device in sorted({"gpu", "cuda"} & set(run(binary, "cpu", "", "info")["features"])):
        try:
            kernels = run(binary, device, "", "info")["kernels"]
        except subprocess.CalledProcessError:
            kernels, failed = [], True
        for kernel in kernels:
            try:
                cosine = golden_cosine(binary, device, kernel)
                times = run(binary, device, kernel, "bench", "--preset=paper", f"--runs={RUNS}")
            except subprocess.CalledProcessError:
                print(f"{device} {kernel} failed")
                failed = True
                continue
            print(f"{f'{device} {kernel}':28}{times['pass_ms']:9.2f} ms{times['batch_ms']:9.2f} ms  {cosine:.5f}")
            if cosine >= 0.999:
                sound.append([times["pass_ms"], times["batch_ms"]])
            else:
                failed = True
    for views, ours, theirs in zip((1, 21), zip(*sound, strict=True), peer, strict=False):
        print(f"At batch {views}, the best kernel gives {theirs / min(ours):.2f} of PyTorch's pictures a second")
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
