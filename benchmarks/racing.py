"""A race: the time to come within 1e-4 of the optimum, against each peer at its best tolerance."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from peers import PEERS, form
from problems import Problem, load
from session import Figures, Row, Session, duration, megabytes, speedup, versus
from worker import Capped, Entry, Worker, measure

TARGET = 1e-4
#: The tolerances that a peer may be given, the loosest first.
LADDER = [float(f"{digit}e{power}") for power in range(0, -13, -1) for digit in (3, 1)]


def our_entry(folder: Path, problem: Problem, dtype: str | None = None, **options: Any) -> Entry:
    X, y = load(folder, problem.data)
    X = X.astype(dtype or X.dtype, copy=False)

    def judge(model: Any) -> Figures:
        size = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
        scores = len(y) * len(model.coef_)
        return {
            "objective": problem.objective(X, y, model.coef_, model.intercept_),
            "converged": model.converged_,
            "gap": model.duality_gap_,
            "solver": model.certificate_["solver"],
            "history": [(step["seconds"], step["objective"]) for step in model.history_],
            "classes": len(model.classes_),
            "data": size,
            "budget": size / 2 + 300e6 + 8 * (10 * model.coef_.size + 3 * scores),
        }

    return lambda: problem.estimator(**options).fit(X, y), judge


def peer_entry(folder: Path, problem: Problem, peer: str, threads: int) -> Entry:
    X, y = load(folder, problem.data)
    fit = PEERS[peer].prepare(problem, X, y, 1 if problem.one_thread else threads)
    if problem.one_thread:
        threadpool_limits(1)

    def judge(coefficients: tuple[Any, Any]) -> Figures:
        coef, intercept = np.atleast_2d(coefficients[0]), coefficients[1]
        coef = coef if coef.shape[1] == X.shape[1] else coef.T
        return {"objective": problem.objective(X, y, coef, intercept)}

    return lambda tol=None: fit(tol), judge


def our_fit(session: Session, problem: Problem) -> Figures:
    return session.ours(str(problem), our_entry, session.data, problem)


def optimum(session: Session, problem: Problem) -> float:
    """The objective of a fit ten times tighter than the target. Its error favours the peers."""
    problem = replace(problem, one_thread=False)

    def tight() -> Figures:
        enter = partial(our_entry, session.data, problem, tol=TARGET / 10, time_limit=session.cap)
        with Worker(enter) as worker:
            return {"objective": worker.once(10 * session.cap)["objective"]}

    return session.measured(f"{problem}: optimum", tight, reuse=True)["objective"]


def as_solved_by(peer: str, problem: Problem, classes: int) -> Problem:
    """A peer that must penalise the bias is judged on that objective, its own."""
    return problem.with_penalised_bias(form(problem, classes) not in PEERS[peer].free_bias)


def best_run(session: Session, problem: Problem, peer: str, tol: float, cap: float) -> Figures:
    """Walks the ladder from `tol` to the peer's loosest tolerance that meets the target."""
    best, rung, runs = optimum(session, problem), LADDER.index(tol), {}
    enter, capped = partial(peer_entry, session.data, problem, peer, session.threads), set()
    with ExitStack() as workers:
        worker = workers.enter_context(Worker(enter))
        while 0 <= rung < len(LADDER) and rung not in {*runs, *capped}:
            try:
                run = worker.once(cap, LADDER[rung])
            except Capped:
                # A looser tolerance might still be enough, and end in time.
                capped.add(rung)
                workers.close()
                worker = workers.enter_context(Worker(enter))
                rung = rung - 1 if runs else max(rung - 2, 0)
                continue
            error = run["objective"] / best - 1
            runs[rung] = run | {"tol": LADDER[rung], "error": error}
            spent = sum(run["seconds"] for run in runs.values())
            if error <= TARGET:
                if spent + run["seconds"] > session.patience and error > TARGET / 10:
                    break
                rung -= 1
            elif any(_accurate(run) for run in runs.values()) or _stalled(runs):
                break
            else:
                # Far from the target, skip a rung. The walk turns back if that was too much.
                rung += 2 if error > 30 * TARGET and not capped else 1

        trace = {
            "trace": sorted((run["seconds"], run["error"]) for run in runs.values() if run["error"])
        }
        if accurate := [run for run in runs.values() if _accurate(run)]:
            fastest = min(accurate, key=lambda run: run["seconds"])
            return worker.repeated(fastest, fastest["tol"]) | trace
    # The cap counts only at the loosest tolerance that is not known to fall short.
    longest = max(runs.values(), key=lambda run: run["seconds"], default={})
    if capped and min(capped) <= max(runs, default=-1) + 1:
        longest = {"seconds": cap}
    errors = [error for _, error in trace["trace"]]
    return (
        longest
        | trace
        | {
            "more_than": True,
            "tol": LADDER[max(runs, default=0)],
            "error": min(errors, default=None),
        }
    )


def _stalled(runs: dict[int, Figures]) -> bool:
    """Whether a far tighter tolerance took no longer: the peer has hit a limit of its own."""
    last = max(runs)
    looser = [run["seconds"] for rung, run in runs.items() if rung <= last - 5]
    return bool(looser) and runs[last]["seconds"] < 1.1 * looser[-1]


def _accurate(run: Figures) -> bool:
    return run["error"] is not None and run["error"] <= TARGET


@dataclass(frozen=True)
class Race:
    problem: Problem
    goal: float
    #: The peers known to be fastest here, each with the tolerance to try first, if it is known.
    fastest: dict[str, float | None]
    #: The peers' problem, where none of them can solve ours.
    stand_in: Problem | None = None
    #: A shorter cap, where the peers are known to need far longer than any cap.
    cap: float = math.inf

    def _entrants(self, session: Session, problem: Problem, classes: int) -> list[str]:
        able = [name for name, peer in PEERS.items() if form(problem, classes) in peer.solves]
        if session.peers == ["all"]:
            return able
        named = self.fastest if session.peers in (["fastest"], ["saved"]) else session.peers
        return [name for name in able if name in named]

    def __call__(self, session: Session) -> Row:
        ours = our_fit(session, self.problem)
        problem, classes = self.stand_in or self.problem, ours.get("classes", 2)
        cap = min(self.cap, session.cap_for(ours, self.goal))
        for peer in self._entrants(session, problem, classes):
            key = f"{problem}: {peer}"
            tol = (session.saved(key) or {}).get("tol") or self.fastest.get(peer) or PEERS[peer].tol
            search = partial(
                best_run, session, as_solved_by(peer, problem, classes), peer, tol, cap
            )
            result = session.measured(key, search, reuse=session.peers == ["saved"])
            if not result.get("more_than"):
                cap = min(cap, max(2.0, 2 * result["seconds"]))

        field = {name: run for name in PEERS if (run := session.saved(f"{problem}: {name}"))}
        # A peer that never met the target sets the pace only if none did.
        winner = min(
            field, key=lambda name: (field[name].get("more_than", 0), field[name]["seconds"])
        )
        self._chart(session, ours, field)
        title = PEERS[winner].title + (", Crammer-Singer" if self.stand_in else "")
        if field[winner].get("more_than") and field[winner]["error"]:
            title += f" (best error {field[winner]['error']:.0e})"
        return {
            "problem": str(self.problem),
            "objective": f"{ours.get('objective', math.nan):.7g}",
            **versus(ours, title, field[winner], self.goal),
            "extra memory": megabytes(ours.get("memory", math.nan)),
        }

    def _chart(self, session: Session, ours: Figures, field: dict[str, Figures]) -> None:
        if self.stand_in or "history" not in ours or not isinstance(self.problem.data, str):
            return
        best = min(optimum(session, self.problem), ours["objective"])
        # The history is of the first run, which may have been slower than the median.
        history = ours["history"]
        pace = min(1, ours["seconds"] / history[-1][0]) if history else 1
        steps = [(at * pace, value) for at, value in history]
        steps.append((ours["seconds"], ours["objective"]))
        lines = {"Hingeline": [(at, value / best - 1) for at, value in steps]}
        for name, run in field.items():
            unfinished = f", stopped at {run['seconds']:.0f} s" * (not run["trace"])
            lines[PEERS[name].title + unfinished] = run["trace"] or [(run["seconds"], None)]
        session.results["charts"][str(self.problem)] = lines


def against_defaults(problem: Problem, session: Session) -> Row:
    """Our certified fit against the peers' default fits, wherever those end."""
    ours = our_fit(session, problem)
    classes, row = ours["classes"], {"problem": str(problem)}
    logistic = problem.loss == "softmax"
    tools = {"scikit-learn": "lbfgs" if logistic else "linear-svc", "LIBLINEAR": "liblinear"}
    if logistic or problem.l1:
        tools["LIBLINEAR"] = "multicore"
    for tool, peer in tools.items():
        row[tool] = "no such fit"
        if form(problem, classes) in PEERS[peer].solves:
            theirs = as_solved_by(peer, problem, classes)
            enter = partial(peer_entry, session.data, theirs, peer, 1)
            job = partial(measure, enter, min(session.cap, max(1.0, 3 * ours["seconds"])))
            run = session.measured(f"{problem}: {peer}, defaults", job, session.peers == ["saved"])
            row[tool] = f"{duration(run)} ({speedup(ours, run)})"
            if "objective" in run:
                error = max(run["objective"] / optimum(session, theirs) - 1, 0)
                row[tool] += f", error {error:.0e}"
    return {"problem": str(problem), "Hingeline": duration(ours)} | row
