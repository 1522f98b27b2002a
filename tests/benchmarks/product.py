"""Running the release build of edge-cli."""

import json
import os
import statistics
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EDGE_CLI = Path(os.environ.get("EDGE_CLI", ROOT / "target/release/edge-cli"))
FIXTURES = ROOT / "tests/fixtures"


def edge_cli(*arguments: str | Path, streams: str = "object") -> Any:
    """A command's JSON result, on the CPU. The peers run one trunk, so by default it does too."""
    command = [EDGE_CLI, *arguments, "--json", "--device", "cpu", "--streams", streams]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def measure(command: list[str | Path], runs: int) -> str:
    """The median time and the highest peak of memory. Needs GNU time."""
    seconds, kibibytes = [], []
    for _ in range(runs):
        report = subprocess.run(
            ["time", "-f", "%e %M", *command],
            capture_output=True,
            text=True,
            check=True,
        )
        elapsed, peak = report.stderr.split()[-2:]
        seconds.append(float(elapsed))
        kibibytes.append(int(peak))
    return f"{statistics.median(seconds):7.2f} s {max(kibibytes) * 1024 / 1e6:5.0f} MB"
