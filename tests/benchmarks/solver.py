"""Accuracy and time of `edge-cli train` beside scikit-learn, on the same features."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import sklearn
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold

from onnx_tagger import Floats
from product import edge_cli


def features(
    pictures: Path, recipe: list[str], scratch: Path
) -> tuple[Floats, list[str]]:
    """This also fills the cache, so that the timed training extracts nothing."""
    edge_cli("features", pictures, "-o", scratch / "f.npy", *recipe)
    paths = (scratch / "f.txt").read_text().splitlines()
    return np.load(scratch / "f.npy"), [
        Path(path).relative_to(pictures).parts[0] for path in paths
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to edge-cli as the recipe."
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    folders, recipe = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        training, test = (
            features(pictures, recipe, scratch)
            for pictures in (folders.train, folders.test)
        )
        start = time.perf_counter()
        c = edge_cli("train", folders.train, "-o", scratch / "f.head", *recipe)[
            "training"
        ]["c"]
        seconds = time.perf_counter() - start
        trials = edge_cli("info", scratch / "f.head")["training"]["trials"]
        accuracy = edge_cli("eval", folders.test, "--head", scratch / "f.head")[
            "accuracy"
        ]
    print(f"{'edge-cli train':24}{seconds:7.1f} s  {accuracy:.2%}  C = {c:g}")

    warnings.simplefilter("ignore", FutureWarning)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = LogisticRegressionCV(
        Cs=[trial["c"] for trial in trials], cv=folds, scoring="accuracy", max_iter=1000
    )
    start = time.perf_counter()
    peer.fit(*training)
    seconds = time.perf_counter() - start
    print(
        f"{'scikit-learn ' + sklearn.__version__:24}{seconds:7.1f} s  {peer.score(*test):.2%}  C = {np.ravel(peer.C_)[0]:g}"
    )
    same_c = LogisticRegression(C=c, max_iter=1000, tol=1e-5).fit(*training)
    print(f"{'  at the same C':35}{same_c.score(*test):.2%}")


if __name__ == "__main__":
    main()
