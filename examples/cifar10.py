"""Random search, SGD and the exact fits on CIFAR-10, side by side.

    python examples/cifar10.py FOLDER

FOLDER holds train-x.npy, train-y.npy, test-x.npy and test-y.npy, with pixels from 0 to 1; see
benchmarks/README.md. The settings of the first two runs are those of Stanford's CS231n.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

SVM = "--loss hinge --lambda 2.5e4"
RUNS = {
    "SVM, best of 1,000 random W": f"{SVM} --optimizer random-search --steps 1000",
    "SVM, SGD at rate 1e-7": (
        f"{SVM} --optimizer sgd --learning-rate 1e-7 --batch-size 256 --steps 1500"
    ),
    "SVM, SGD at a found rate": f"{SVM} --optimizer sgd",
    "SVM, exact": SVM,
    "softmax, exact": "--loss softmax --lambda 65",
}


def hingeline(*words: object) -> Any:
    line = ["hingeline", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def write_centred(source: Path, target: Path) -> None:
    """Writes pixels from 0 to 255, less the mean training image."""
    mean = np.load(source / "train-x.npy", mmap_mode="r").mean(axis=0, dtype=np.float64)
    for name in ["train-x.npy", "test-x.npy"]:
        x = np.load(source / name)
        x -= mean
        x *= 255
        np.save(target / name, x)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare optimizers on CIFAR-10.")
    parser.add_argument("folder", type=Path)
    source = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_centred(source, scratch)
        model = scratch / "model"
        train, test = (
            [scratch / f"{part}-x.npy", "--labels", source / f"{part}-y.npy"]
            for part in ["train", "test"]
        )
        print(f"{'':28} {'objective':>10} {'gap':>8} {'seconds':>8} {'test accuracy':>14}")
        for title, options in RUNS.items():
            fit = hingeline("train", *train, *options.split(), "-o", model)
            accuracy = hingeline("evaluate", model, *test)["accuracy"]
            figures = f"{fit['objective']:10.5g} {fit['gap']:8.1e} {fit['seconds']:8.2f}"
            print(f"{title:28} {figures} {accuracy:14.1%}", flush=True)


if __name__ == "__main__":
    main()
