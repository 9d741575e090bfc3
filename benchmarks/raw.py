"""Races from raw files: text against fastText and scikit-learn, and images against Pillow."""

import argparse
import csv
import json
import lzma
import os
import random
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

Row = dict[str, str]
Pairs = list[tuple[str, str]]

WORDS = {"ngram_range": (1, 2), "token_pattern": r"\w+|\S", "min_df": 2}
#: For each set: the recipe that is the most accurate with LinearSVC, and those that give our terms.
RECIPES: dict[str, tuple[dict[str, Any], list[dict[str, Any]]]] = {
    "banking": (
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
        [WORDS, {"analyzer": "char_wb", "ngram_range": (3, 4), "min_df": 2}],
    ),
    "thucnews": (
        {"analyzer": "char", "ngram_range": (1, 2)},
        [{"analyzer": "char", "ngram_range": (1, 2)}],
    ),
    "imdb": ({"ngram_range": (1, 2), "min_df": 2}, [WORDS]),
}
RACES = [*RECIPES, "cifar10", "cifar10-tune"]
FASTTEXT = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "verbose": 0}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds and the result: one run if it takes over 3 s, or else the median of 3 to 15."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 15 and sum(times) < 1):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        if times[0] > 3:
            break
    return statistics.median(times), result


def hingeline(*words: object) -> dict[str, Any]:
    command = [os.environ.get("HINGELINE", "hingeline"), *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def find(sources: Path, name: str) -> Path:
    return next(sources.rglob(name), None) or sys.exit(f"{name} is not under {sources}")


def split(sources: Path, name: str) -> list[Pairs]:
    """The training and test rows, as text and label."""

    def lines(file: str) -> Iterator[str]:
        with lzma.open(find(sources, file), "rt", encoding="utf-8", newline="\n") as text:
            yield from text

    parts = ("train", "test")
    if name == "banking":
        tables = (list(csv.reader(lines(f"banking-{part}.csv.xz")))[1:] for part in parts)
        return [[(text, label) for text, label in table] for table in tables]
    if name == "thucnews":
        files = (lines(f"thucnews-{part}.tsv.xz") for part in parts)
        return [[line.rstrip().rpartition("\t")[::2] for line in file] for file in files]
    cells = (line.rstrip().split("\t", 2) for line in lines("imdb.tsv.xz"))
    rows = [(text, label) for _, label, text in cells]
    random.Random(0).shuffle(rows)
    return [rows[len(rows) // 10 :], rows[: len(rows) // 10]]


def write(path: Path, rows: Pairs) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def scikit_learn(path: Path, recipe: dict[str, Any]) -> Any:
    with path.open(encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True, **recipe), LinearSVC())
    return model.fit(texts, labels)


def fast_text(train: Pairs, test: Pairs, folder: Path) -> tuple[float, float]:
    """Its files are shuffled and prepared as in its tutorial, Chinese spaced out; not timed."""
    import fasttext

    for name, rows in (("train.txt", train), ("test.txt", test)):
        with (folder / name).open("w", encoding="utf-8") as file:
            for text, label in random.Random(0).sample(rows, len(rows)):
                words = re.sub(r"([.!?,'/()\u4e00-\u9fff])", r" \1 ", text.lower()).split()
                print(f"__label__{label}", *words, file=file)
    settings = FASTTEXT | {"thread": os.cpu_count()}
    seconds, model = timed(lambda: fasttext.train_supervised(str(folder / "train.txt"), **settings))
    return seconds, model.test(str(folder / "test.txt"))[1]


def race_text(name: str, sources: Path, folder: Path) -> Iterator[tuple[str, Row]]:
    from hingeline import Encoder

    (train, test), (best, ours) = split(sources, name), RECIPES[name]
    file, model = write(folder / "train.csv", train), folder / "model"
    seconds, _ = timed(lambda: hingeline("train", file, "-o", model))
    accuracy = hingeline("evaluate", model, write(folder / "test.csv", test))["accuracy"]
    peer_seconds, peer = timed(lambda: scikit_learn(file, best))
    peer_accuracy = peer.score(*map(list, zip(*test, strict=True)))
    fast_seconds, fast_accuracy = fast_text(train, test, folder)
    yield (
        "text",
        {
            "set": name,
            "Hingeline": f"{accuracy:.4f} in {seconds:.2f} s",
            "`TfidfVectorizer` and `LinearSVC`": (
                f"{peer_accuracy:.4f} in {peer_seconds:.2f} s ({peer_seconds / seconds:.1f}×)"
            ),
            "fastText": (
                f"{fast_accuracy:.4f} in {fast_seconds:.2f} s ({fast_seconds / seconds:.1f}×)"
            ),
        },
    )

    texts = [text for text, _ in train]
    union = make_union(*(TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **r) for r in ours))
    seconds, x = timed(lambda: Encoder().fit_transform(texts))
    peer_seconds, peer_x = timed(lambda: union.fit_transform(texts))
    yield (
        "text",
        {
            "set": name,
            "`Encoder`": f"{x.shape[1]:,} terms in {seconds:.3f} s",
            "`TfidfVectorizer`": f"{peer_x.shape[1]:,} terms in {peer_seconds:.2f} s",
            "speed-up": f"{peer_seconds / seconds:.0f}×",
        },
    )


def pillow(folder: Path) -> np.ndarray:
    from PIL import Image

    paths = sorted(folder.glob("*/*.jpg"))
    x = np.empty((len(paths), 32, 32, 3), np.float32)
    for row, path in enumerate(paths):
        with Image.open(path) as image:
            x[row] = np.asarray(image)
    return x


def race_images(name: str, sources: Path, folder: Path) -> Iterator[tuple[str, Row]]:
    train, model = folder / "train", folder / "model"
    if not train.exists():
        with tarfile.open(find(sources, "cifar10-jpeg.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
    command = "tune" if name == "cifar10-tune" else "train"
    seconds, fit = timed(lambda: hingeline(command, train, "-o", model))
    accuracy = hingeline("evaluate", model, folder / "test")["accuracy"]
    yield (
        "images",
        {
            "from the folder": f"`{command}`",
            "C": f"{fit['c']:g}",
            "test accuracy": f"{accuracy:.4f}",
            "time": f"{seconds:.1f} s",
        },
    )
    if command == "train":
        seconds, _ = timed(lambda: hingeline("evaluate", model, train))
        peer_seconds, _ = timed(lambda: pillow(train))
        yield (
            "images",
            {
                "`evaluate`: load, then score": f"{seconds:.2f} s",
                "a Pillow loop: load": f"{peer_seconds:.2f} s",
                "speed-up": f"{peer_seconds / seconds:.1f}×",
            },
        )


def markdown(rows: list[Row]) -> str:
    """One table for each set of headings."""
    tables: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        tables.setdefault(tuple(row), []).append(f"| {' | '.join(row.values())} |")
    return "\n\n".join(
        "\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines])
        for heads, lines in tables.items()
    )


def publish(topic: str, rows: list[Row]) -> None:
    page = Path(__file__).parents[1] / "docs" / f"{topic}.md"
    start, end = "<!-- figures -->", "<!-- end of figures -->"
    before, _, after = re.split(f"{start}|{end}", page.read_text(encoding="utf-8"))
    page.write_text(f"{before}{start}\n\n{markdown(rows)}\n\n{end}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", type=Path, help="a folder with the files that README.md lists")
    add("names", nargs="*", choices=RACES, help="default: all")
    add("--out", type=Path, default=Path("target/benchmarks"), help="default: %(default)s")
    add("--publish", action="store_true", help="then put all the saved figures in the docs")
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    saved = given.out / "raw.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        for name in given.names or RACES:
            race = race_text if name in RECIPES else race_images
            results[name] = list(race(name, given.sources, Path(folder)))
            saved.write_text(json.dumps(results, indent=1))
            print(markdown([row for _, row in results[name]]), end="\n\n", flush=True)
    if given.publish:
        if missing := [name for name in RACES if name not in results]:
            sys.exit(f"Not published: the results lack {', '.join(missing)}.")
        for topic in ("text", "images"):
            publish(topic, [row for name in RACES for t, row in results[name] if t == topic])


if __name__ == "__main__":
    main()
