"""Running the release build of edge-cli."""

import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EDGE_CLI = ROOT / "target/release/edge-cli"
FIXTURES = ROOT / "tests/fixtures"


def edge_cli(*arguments: str | Path) -> Any:
    """A command's JSON result, on the CPU with the object backbone."""
    command = [EDGE_CLI, *arguments, "--json", "--device", "cpu", "--streams", "object"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)
