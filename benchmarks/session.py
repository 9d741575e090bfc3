"""One run of the benchmarks: its options, and the file of results that it adds to."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from worker import Entry, measure

Figures = dict[str, Any]
#: A line of a table: text for each column's heading.
Row = dict[str, str]


@dataclass
class Session:
    data: Path
    out: Path
    threads: int
    #: Peers' names; or "fastest", "all" or "saved" alone.
    peers: list[str]
    cap: float
    #: Stop a peer once it is this many times past the goal.
    enough: float | None
    #: Seconds worth spending on a peer's looser tolerances, once it has an accurate run.
    patience: float
    results: dict[str, Any] = field(init=False)
    _fresh: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        path = self.out / "results.json"
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.results = {"measurements": {}, "rows": {}, "charts": {}} | saved

    def save(self) -> None:
        draft = self.out / "results.json.new"
        draft.write_text(json.dumps(self.results, indent=1, ensure_ascii=False), encoding="utf-8")
        draft.replace(self.out / "results.json")

    def saved(self, key: str) -> Figures | None:
        return self.results["measurements"].get(key)

    def measured(self, key: str, make: Callable[[], Figures], reuse: bool = False) -> Figures:
        """Measures at most once in a run. With `reuse`, an earlier run's figures will do."""
        if not (self.saved(key) and (reuse or key in self._fresh)):
            self.results["measurements"][key] = make()
            self._fresh.add(key)
            self.save()
        return self.results["measurements"][key]

    def ours(self, key: str, enter: Callable[..., Entry], *arguments: Any) -> Figures:
        job = partial(measure, partial(enter, *arguments), self.cap)
        return self.measured(f"{key}: Hingeline", job)

    def theirs(self, key: str, cap: float, enter: Callable[..., Entry], *arguments: Any) -> Figures:
        job = partial(measure, partial(enter, *arguments), cap)
        return self.measured(key, job, reuse=self.peers == ["saved"])

    def cap_for(self, ours: Figures, goal: float) -> float:
        if self.enough is None:
            return self.cap
        return min(self.cap, max(10.0, self.enough * goal * ours["seconds"]))


@dataclass(frozen=True)
class Benchmark:
    name: str
    table: str
    run: Callable[[Session], Row]


def duration(figures: Figures) -> str:
    seconds = figures["seconds"]
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{'over ' * figures.get('more_than', False)}{float(f'{seconds * scale:.3g}'):g} {unit}"


def speedup(ours: Figures, theirs: Figures) -> str:
    if ours.get("more_than") or ours.get("converged") is False:
        return "unfinished"
    ratio = theirs["seconds"] / ours["seconds"]
    return f"{'over ' * theirs.get('more_than', False)}{ratio:.{0 if ratio >= 20 else 1}f}×"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def versus(ours: Figures, peer: str, theirs: Figures, goal: float) -> Row:
    """The columns that every comparison has."""
    times = {"Hingeline": duration(ours), "peer": peer, "its time": duration(theirs)}
    return times | {"speed-up": speedup(ours, theirs), "goal": f"{goal:g}×"}
