"""How often a camera's head is right on later days: later_days.py DATA [--early]

DATA holds `street`, `parking` and `cameras`. Heads are taught on the street's first
days, and `watch` is run on a video of its last three. With --early the video is of days
2 to 5 instead, which are for choosing a method.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

from product import EDGE_CLI, edge_cli

KERB = "225,190,85,50"
SHIFTS = {
    "right": (0.05, 0.0),
    "left": (-0.05, 0.0),
    "up": (0.0, -0.05),
    "down": (0.0, 0.05),
}


def frames_of(data: Path, first_day: int, last_day: int) -> list[Path]:
    frames = sorted(data.glob("street/*/*.jpg"), key=lambda frame: frame.name)
    return [frame for frame in frames if first_day <= int(frame.name[8:10]) <= last_day]


def train(frames: list[Path], folder: Path) -> tuple[Path, Any]:
    for frame in frames:
        (folder / frame.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(frame, folder / frame.parent.name)
    head = folder.with_suffix(".head")
    summary = edge_cli("train", folder, "-o", head, "--region", KERB, streams="auto")
    return head, summary["training"]


def write_video(
    frames: list[Path], path: Path, rate: str, shift: tuple[float, float] = (0, 0)
) -> Path:
    """Without loss. A shifted frame has black where the camera would have seen something new."""
    width, height = Image.open(frames[0]).size
    offset = (round(shift[0] * width), round(shift[1] * height))
    pixels = bytearray()
    for frame in frames:
        moved = Image.new("RGB", (width, height))
        moved.paste(Image.open(frame), offset)
        pixels += moved.tobytes()
    source = [
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        f"{width}x{height}",
        "-r",
        rate,
        "-i",
        "-",
    ]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *source, "-c:v", "utvideo", path],
        input=pixels,
        check=True,
    )
    return path


def watch(video: Path, head: Path, *options: str) -> list[Any]:
    command: list[str | Path] = [
        EDGE_CLI,
        "watch",
        video,
        "--head",
        head,
        "--json",
        "--device",
        "cpu",
        *options,
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def states_of(events: list[Any], frames: int) -> list[str]:
    """The state that was standing at each frame."""
    changes = {event["frame"]: event["label"] for event in events}
    states = []
    state = "unknown"
    for frame in range(frames):
        state = changes.get(frame, state)
        states.append(state)
    return states


def score(frames: list[Path], events: list[Any]) -> str:
    """Both classes count alike."""
    truths = [frame.parent.name for frame in frames]
    shares = {"right": 0.0, "wrong": 0.0, "unknown": 0.0}
    for truth, state in zip(truths, states_of(events, len(frames)), strict=True):
        outcome = (
            "unknown" if state == "unknown" else "right" if state == truth else "wrong"
        )
        shares[outcome] += 1 / truths.count(truth) / len(set(truths))
    return ", ".join(
        f"{100 * share:.1f}% {outcome}" for outcome, share in shares.items()
    )


def score_street(
    frames: list[Path], head: Path, shift: tuple[float, float] = (0, 0)
) -> str:
    """The frames are minutes apart, so each is judged alone."""
    video = write_video(frames, head.with_suffix(".avi"), "1", shift)
    return score(frames, watch(video, head, "--hold", "1"))


def street(data: Path, folder: Path, is_early: bool) -> None:
    later = frames_of(data, 16, 19) if is_early else frames_of(data, 20, 22)
    afternoon, _ = train(frames_of(data, 15, 15)[:30], folder / "afternoon")
    print("30 frames of one afternoon:", score_street(later, afternoon))
    for name, shift in SHIFTS.items():
        print(f"  shifted 5% {name}:", score_street(later, afternoon, shift))
    if not is_early:
        three_days, training = train(frames_of(data, 15, 17), folder / "three")
        print("Three days, as train reports:", training["camera"]["forecast"])
        print("  later days:", score_street(later, three_days))


def bays_of(frame: Path) -> dict[str, tuple[str, list[int]]]:
    """Each bay's state, and the rectangle around its outline."""
    bays = {}
    for space in ElementTree.parse(frame.with_suffix(".xml")).getroot():
        xs = [int(point.attrib["x"]) for point in space.iterfind("contour/*")]
        ys = [int(point.attrib["y"]) for point in space.iterfind("contour/*")]
        state = {"0": "free", "1": "taken"}.get(space.get("occupied", ""), "")
        bays[space.attrib["id"]] = (
            state,
            [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)],
        )
    return bays


def parking(data: Path, folder: Path) -> None:
    frames = sorted(
        data.glob("parking/*.jpg"), key=lambda frame: frame.name.split("_", 1)[1]
    )
    taught = frames[:7]
    later = frames[7:]
    lesson = folder / "parking"
    lesson.mkdir()
    regions = ["name,x,y,width,height"]
    for name, (_, rectangle) in bays_of(taught[0]).items():
        regions.append(",".join([name, *map(str, rectangle)]))
    labels = ["frame,region,label"]
    for frame in taught:
        shutil.copy(frame, lesson)
        labels += [
            f"{frame.name},{name},{state}"
            for name, (state, _) in bays_of(frame).items()
            if state
        ]
    (lesson / "regions.csv").write_text("\n".join(regions))
    (lesson / "labels.csv").write_text("\n".join(labels))
    head = folder / "parking.head"
    training = edge_cli("train", lesson, "-o", head, streams="auto")["training"]
    print("The car park, as train reports:", training["camera"]["forecast"])

    video = write_video(later, folder / "parking.avi", "1/10")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    events = watch(video, head)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    outcomes = []
    truths = [bays_of(frame) for frame in later]
    for name in truths[0]:
        states = states_of(
            [event for event in events if event["region"] == name], len(later)
        )
        outcomes += [
            state == bays[name][0]
            for state, bays in zip(states, truths, strict=True)
            if bays[name][0]
        ]
    print(f"  later frames: {sum(outcomes)} of {len(outcomes)} bays right")
    print(
        f"  {100 * seconds / (10 * len(later)):.0f}% of one core at a frame every 10 seconds, with ffmpeg"
    )


def day_and_night(data: Path, folder: Path) -> None:
    """A region makes it a camera's head, whose copies in other light must then do no harm."""
    for options in ([], ["--region", "0,0,100%,99%"]):
        head = folder / f"day{len(options)}.head"
        summary = edge_cli(
            "train", data / "cameras", "-o", head, *options, streams="auto"
        )
        print(
            f"Day against night {options}: {100 * summary['accuracy']:.1f}%",
            summary["training"]["camera"],
        )


def main() -> None:
    data = Path(sys.argv[1])
    is_early = "--early" in sys.argv
    with tempfile.TemporaryDirectory() as name:
        street(data, Path(name), is_early)
        if not is_early:
            parking(data, Path(name))
            day_and_night(data, Path(name))


if __name__ == "__main__":
    main()
