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
from functools import partial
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


def race_fasttext(name: str, sources: Path, folder: Path) -> Row:
    """Its files are shuffled and prepared as in its tutorial, with Chinese spaced out."""
    import fasttext

    train, test = split(sources, name)
    for part, rows in (("train.txt", train), ("test.txt", test)):
        with (folder / part).open("w", encoding="utf-8") as file:
            for text, label in random.Random(0).sample(rows, len(rows)):
                words = re.sub(r"([.!?,'/()\u4e00-\u9fff])", r" \1 ", text.lower()).split()
                print(f"__label__{label}", *words, file=file)
    threads, start = os.cpu_count() or 1, time.process_time()
    model = fasttext.train_supervised(str(folder / "train.txt"), thread=threads, **FASTTEXT)
    seconds = (time.process_time() - start) / threads
    return {"set": name, "fastText": figures(model.test(str(folder / "test.txt"))[1], seconds)}


def figures(accuracy: float, seconds: float, ours: float | None = None) -> str:
    return f"{accuracy:.4f} in {seconds:.2f} s" + (f" ({seconds / ours:.1f}×)" if ours else "")


def race_model(name: str, sources: Path, folder: Path) -> Row:
    train, test = split(sources, name)
    file, model = write(folder / "train.csv", train), folder / "model"
    seconds, _ = timed(lambda: hingeline("train", file, "-o", model))
    accuracy = hingeline("evaluate", model, write(folder / "test.csv", test))["accuracy"]
    peer_seconds, peer = timed(lambda: scikit_learn(file, RECIPES[name][0]))
    peer_accuracy = peer.score(*map(list, zip(*test, strict=True)))
    return {
        "set": name,
        "Hingeline": figures(accuracy, seconds),
        "`TfidfVectorizer` and `LinearSVC`": figures(peer_accuracy, peer_seconds, seconds),
    }


def race_terms(name: str, sources: Path, folder: Path) -> Row:
    from hingeline import Encoder

    texts = [text for text, _ in split(sources, name)[0]]
    parts = (TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **r) for r in RECIPES[name][1])
    union = make_union(*parts)
    seconds, x = timed(lambda: Encoder().fit_transform(texts))
    peer_seconds, peer_x = timed(lambda: union.fit_transform(texts))
    return {
        "set": name,
        "`Encoder`": f"{x.shape[1]:,} terms in {seconds:.3f} s",
        "`TfidfVectorizer`": f"{peer_x.shape[1]:,} terms in {peer_seconds:.2f} s",
        "speed-up": f"{peer_seconds / seconds:.0f}×",
    }


def pillow(folder: Path) -> np.ndarray:
    from PIL import Image

    paths = sorted(folder.glob("*/*.jpg"))
    x = np.empty((len(paths), 32, 32, 3), np.float32)
    for row, path in enumerate(paths):
        with Image.open(path) as image:
            x[row] = np.asarray(image)
    return x


def fit_images(command: str, sources: Path, folder: Path) -> dict[str, Any]:
    if not (folder / "train").exists():
        with tarfile.open(find(sources, "cifar10-jpeg.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
    return hingeline(command, folder / "train", "-o", folder / "model")


def judge_images(command: str, sources: Path, folder: Path) -> Row:
    c = fit_images(command, sources, folder)["c"]
    accuracy = hingeline("evaluate", folder / "model", folder / "test")["accuracy"]
    return {"with no option": f"`{command}`", "C": f"{c:g}", "test accuracy": f"{accuracy:.4f}"}


def race_loading(sources: Path, folder: Path) -> Row:
    fit_images("train", sources, folder)
    seconds, _ = timed(lambda: hingeline("evaluate", folder / "model", folder / "train"))
    peer_seconds, _ = timed(lambda: pillow(folder / "train"))
    return {
        "`evaluate`: load them all, then score": f"{seconds:.2f} s",
        "a Pillow loop: load them all": f"{peer_seconds:.2f} s",
        "speed-up": f"{peer_seconds / seconds:.1f}×",
    }


#: Each page of the docs, with its races.
PAGES: dict[str, dict[str, Callable[[Path, Path], Row]]] = {
    "text": {name: partial(race_model, name) for name in RECIPES}
    | {f"{name}-fasttext": partial(race_fasttext, name) for name in RECIPES}
    | {f"{name}-terms": partial(race_terms, name) for name in RECIPES},
    "images": {"cifar10-load": race_loading}
    | {f"cifar10-{command}": partial(judge_images, command) for command in ("train", "tune")},
}
RACES = PAGES["text"] | PAGES["images"]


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
            results[name] = RACES[name](given.sources, Path(folder))
            saved.write_text(json.dumps(results, indent=1))
            print(markdown([results[name]]), end="\n\n", flush=True)
    if given.publish:
        if missing := [name for name in RACES if name not in results]:
            sys.exit(f"Not published: the results lack {', '.join(missing)}.")
        for topic, races in PAGES.items():
            publish(topic, [results[name] for name in races])


if __name__ == "__main__":
    main()
