"""Hingeline against itself and its budgets: interfaces, precision, memory and scaling."""

import os
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import cgroup
import hingeline
from duels import HINGELINE, run, scratch, train_json
from problems import Generated, Problem, features_file, load
from racing import our_entry, our_fit
from session import Figures, Row, Session, duration, megabytes
from worker import Entry, memory


def _files(folder: Path, name: str) -> list[Any]:
    return [features_file(folder, name), "--labels", folder / name / "train-y.npy"]


def _ratio(title: str, ours: Figures, base: Figures, goal: str) -> Row:
    measured = f"{duration(ours)} / {duration(base)} = {ours['seconds'] / base['seconds']:.2f}"
    return {"what": title, "measured": measured, "goal": goal}


def python_against_rust(problem: Problem, session: Session) -> Row:
    """The whole of `fit`, against the seconds that the command line gives for its fit alone."""
    python = our_fit(session, problem)
    options = ["--loss", problem.loss.replace("_", "-"), "-C", problem.C]
    options += [*_files(session.data, str(problem.data)), "--threads", session.threads]
    times = [train_json(*options)["seconds"] for _ in range(min(python["runs"], 5))]
    rust = {"seconds": statistics.median(times)}
    return _ratio(f"Python / Rust: {problem}", python, rust, "at most 1.05")


def double_against_single(problem: Problem, session: Session) -> Row:
    double = session.ours(f"{problem}, float64", our_entry, session.data, problem, "float64")
    return _ratio(f"float64 / float32: {problem}", double, our_fit(session, problem), "at most 2")


def ten_times_the_rows(problem: Problem, session: Session) -> Row:
    assert isinstance(problem.data, Generated)
    larger = replace(problem, data=replace(problem.data, rows=10 * problem.data.rows))
    times = our_fit(session, larger), our_fit(session, problem)
    return _ratio(f"ten times the rows / {problem}", *times, "at most 12")


def _read_entry(folder: Path, name: str, threads: int) -> Entry:
    """Each thread takes the largest word of its share of the bytes, which waits only on memory."""
    X, _ = load(folder, name)
    arrays = (X.data, X.indices) if sp.issparse(X) else (X.ravel(),)
    shares = [part for one in arrays for part in np.array_split(one.view(np.int32), threads)]
    pool, size = ThreadPoolExecutor(threads), sum(one.nbytes for one in arrays)
    return lambda: [*pool.map(np.max, shares)], lambda _: {"bytes": size}


def _pass_entry(folder: Path, name: str) -> Entry:
    """A step of full-batch descent is one pass: every row's scores, loss and gradient."""
    X, y = load(folder, name)
    options = {"learning_rate": "constant", "eta0": 1e-3, "shuffle": False, "tol": None}
    model = hingeline.SGDClassifier(
        "log_loss", multi_class="multinomial", batch_size=len(y), max_iter=30, **options
    )

    def judge(_: Any) -> Figures:
        steps = np.diff([(step["step"], step["seconds"]) for step in model.history_], axis=0)
        return {"pass": np.median(steps[:, 1] / steps[:, 0]), "scores": len(model.coef_)}

    return lambda: model.fit(X, y), judge


def pass_against_read(name: str, session: Session) -> Row:
    ours = session.ours(f"{name}, a pass", _pass_entry, session.data, name)
    read = session.ours(f"{name}, a read", _read_entry, session.data, name, session.threads)
    scores = f"{ours['scores']} score{'s' * (ours['scores'] > 1)}"
    speed = f"{read['bytes'] / read['seconds'] / 1e9:.0f} GB/s"
    title = f"a softmax pass / a plain read at {speed}: {name}, {scores}"
    goal = "at most 1.5" * (ours["scores"] <= 10)
    return _ratio(title, {"seconds": ours["pass"]}, read, goal)


def memory_against_budget(problem: Problem, session: Session) -> Row:
    fit = our_fit(session, problem)
    if "memory" not in fit:
        raise TimeoutError(f"{problem} did not end within the cap; raise --cap")
    sizes = {"data": fit["data"], "peak beyond the data": fit["memory"], "budget": fit["budget"]}
    cells = {heading: megabytes(size) for heading, size in sizes.items()}
    return {"problem": str(problem), "time": duration(fit), "gap": f"{fit['gap']:.1e}", **cells}


def _tuning_entry(folder: Path, name: str) -> Entry:
    X, y = load(folder, name)
    model = hingeline.LogisticRegressionCV(Cs=[0.01, 0.1, 1.0], cv=3)
    return lambda: model.fit(X, y), lambda _: {}


def tuning_memory(name: str, session: Session) -> Row:
    fit = our_fit(session, Problem(name, "softmax"))
    tuning = session.ours(f"{name}, tuning", _tuning_entry, session.data, name)
    ours, base = (fit["data"] + side["memory"] for side in (tuning, fit))
    measured = f"{megabytes(ours)} / {megabytes(base)} = {ours / base:.2f}"
    return {
        "what": f"memory with the data, tuning / one fit: {name}",
        "measured": measured,
        "goal": "at most 2",
    }


def _report_entry(folder: Path) -> Entry:
    model, page, files = scratch("model"), Path(scratch("report.html")), _files(folder, "flights")
    run(*HINGELINE, "train", *files, "--loss", "hinge", "-o", model)
    command = [*HINGELINE, "report", model, *files, "-o", page]
    return lambda: run(*command), lambda _: {"bytes": page.stat().st_size}


def report(session: Session) -> Row:
    page = session.ours("report", _report_entry, session.data)
    measured = f"{duration(page)}, {page['bytes'] / 1e6:.2f} MB"
    return {"what": "a report on flights", "measured": measured, "goal": "2 s, 2 MB"}


def _write_copies(folder: Path, path: str, copies: int) -> None:
    """Writes shirts several times over, each a little changed, and leaves none of it in memory."""
    X, _ = load(folder, "shirts")
    with open(path, "wb") as file:
        header = np.lib.format.header_data_from_array_1_0(X)
        np.lib.format.write_array_header_1_0(
            file, header | {"shape": (copies * len(X), X.shape[1])}
        )
        for noise in np.random.default_rng(0).random((copies, X.shape[1])):
            (X * (1 + noise.astype(X.dtype) / 10)).tofile(file)
        os.fsync(file)
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _mapped_entry(folder: Path, path: str, group: Path | None) -> Entry:
    """A fit on a mapped file, with the process's anonymous memory read every few milliseconds."""
    if group:
        cgroup.join(group)
    mapped = np.load(path, mmap_mode="r")
    labels = np.resize(np.load(folder / "shirts" / "train-y.npy"), len(mapped))
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            peak[0] = max(peak[0], memory("RssAnon"))

    def job() -> Any:
        done.clear()
        threading.Thread(target=watch).start()
        try:
            return hingeline.LogisticRegression(C=0.1).fit(mapped, labels)
        finally:
            done.set()

    return job, lambda model: {"own": peak[0], "gap": model.duality_gap_}


def mapped_file(session: Session) -> Row:
    """Under the cap, which counts the file's cached pages too, every pass reads from the disk."""
    path = scratch("x.npy")
    _write_copies(session.data, path, 12)
    size = os.path.getsize(path)
    with cgroup.capped(size // 4) as group:
        fit = session.ours("mapped file", _mapped_entry, session.data, path, group)
    if "own" not in fit:
        raise TimeoutError("the fit on a mapped file did not end within the cap; raise --cap")
    sizes = f"{megabytes(fit['own'])} / {megabytes(size)} = {fit['own'] / size:.2f}"
    cap = f"under a cgroup's cap of {megabytes(size / 4)}" if group else "with no cap"
    return {
        "what": "peak anonymous memory of the whole process / the mapped file that it fits",
        "measured": f"{sizes}, in {duration(fit)} to a gap of {fit['gap']:.0e}, {cap}",
        "goal": "at most 0.25",
    }
