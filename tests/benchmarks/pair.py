"""Times one picture with the pair and with the object backbone alone, taking turns."""

import statistics

from product import edge_cli

ROUNDS = 7


def main() -> None:
    print(f"{'Preset':10}{'Side':>5}{'Object':>12}{'Pair':>12}{'Ratio':>8}")
    for preset, side, runs in [
        ("fast", 128, 60),
        ("fast", 224, 20),
        ("balanced", 128, 15),
        ("balanced", 224, 5),
    ]:
        options = ["bench", f"--preset={preset}", f"--side={side}", f"--runs={runs}"]
        rounds = [
            [
                edge_cli(*options, streams=streams)["image_ms"]
                for streams in ("object", "both")
            ]
            for _ in range(ROUNDS)
        ]
        alone, pair = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{preset:10}{side:5}{alone:9.1f} ms{pair:9.1f} ms{pair / alone:8.2f}")


if __name__ == "__main__":
    main()
