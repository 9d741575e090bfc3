"""Timing one contestant in a process of its own, which can be stopped when it takes too long."""

import multiprocessing
import os
import statistics
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

#: What is timed, and what turns its result into figures afterwards.
Entry = tuple[Callable[..., Any], Callable[[Any], dict[str, Any]]]

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["hingeline._svc", "hingeline._logistic", "sklearn.svm"])


class Capped(Exception):
    """The contestant was stopped at its time cap."""


def memory(field: str) -> int:
    """One of this process's figures in /proc, in bytes. Elsewhere than on Linux it is 0."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith(field)), 0)


class _Timer:
    def __init__(self, entry: Entry) -> None:
        self.job, self.judge = entry

    def once(self, *arguments: Any) -> dict[str, Any]:
        """The seconds that one run takes, and how far it raises the resident memory."""
        before = memory("VmRSS")
        if before:
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        start = time.perf_counter()
        self.result = self.job(*arguments)
        return {"seconds": time.perf_counter() - start, "memory": memory("VmHWM") - before}

    def figures(self) -> dict[str, Any]:
        return self.judge(self.result)

    def median(self, first: float, *arguments: Any) -> dict[str, Any]:
        """Repeats a run that took under 3 seconds: twice, and more often if it is brief."""
        times = [first]
        while first < 3 and (len(times) < 3 or (sum(times[1:]) < 0.7 and len(times) < 5001)):
            start = time.perf_counter()
            self.job(*arguments)
            times.append(time.perf_counter() - start)
        return {"seconds": statistics.median(times), "runs": len(times)}


def _serve(pipe: Connection, enter: Callable[[], Entry]) -> None:
    warnings.simplefilter("ignore")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        timer = _Timer(enter())
        pipe.send(None)
        while True:
            method, arguments = pipe.recv()
            pipe.send(getattr(timer, method)(*arguments))
    except Exception:
        pipe.send(RuntimeError(traceback.format_exc()))


class Worker:
    """Calls `enter` in a new process, untimed, and then runs the entry that it returns."""

    def __init__(self, enter: Callable[[], Entry]) -> None:
        self._pipe, theirs = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=_serve, args=(theirs, enter))
        self._process.start()
        theirs.close()
        self._answer(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def _answer(self, cap: float | None) -> Any:
        if not self._pipe.poll(cap):
            raise Capped
        answer = self._pipe.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _call(self, method: str, *arguments: Any, cap: float | None = None) -> dict[str, Any]:
        self._pipe.send((method, arguments))
        return self._answer(cap)

    def once(self, cap: float, *arguments: Any) -> dict[str, Any]:
        return self._call("once", *arguments, cap=cap) | self._call("figures")

    def repeated(self, run: dict[str, Any], *arguments: Any) -> dict[str, Any]:
        """`run`, with its seconds replaced by a median."""
        return run | self._call("median", run["seconds"], *arguments)


def measure(enter: Callable[[], Entry], cap: float) -> dict[str, Any]:
    """The entry's figures. Those of a capped one say only that it takes more than `cap`."""
    with Worker(enter) as worker:
        try:
            return worker.repeated(worker.once(cap))
        except Capped:
            return {"seconds": cap, "more_than": True}
