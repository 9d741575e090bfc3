"""Races Hingeline against its peers, and writes results.json, tables.md and chart.svg."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from fnmatch import fnmatch
from pathlib import Path

import output
from catalogue import BENCHMARKS
from peers import PEERS
from session import Benchmark, Session


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that prepare.py wrote")
    add("names", nargs="*", help="benchmarks, patterns such as 'imdb-*', or tables; default: all")
    add("--skip", nargs="+", default=[], metavar="NAME", help="leave these out")
    add("--list", action="store_true", help="print the names and run nothing")
    add("--publish", action="store_true", help="put the saved results in the docs and run nothing")
    add("--out", type=Path, default=Path("target/benchmarks"), help="default: %(default)s")
    add(
        "--peers",
        nargs="+",
        default=["fastest"],
        choices=["fastest", "all", "saved", *PEERS],
        metavar="PEER",
        help="any of %(choices)s. 'saved' reuses the peers' earlier times where there are any",
    )
    add("--threads", type=int, default=os.cpu_count(), help="for every contestant")
    add("--cap", type=float, default=400, help="seconds for one run; default: %(default)s")
    add("--enough", type=float, metavar="X", help="stop a peer once we are at X times the goal")
    add("--patience", type=float, default=20, help="seconds for trying a peer's looser tolerances")
    return parser.parse_intermixed_args()


def matches(benchmark: Benchmark, names: list[str]) -> bool:
    return any(name == benchmark.table or fnmatch(benchmark.name, name) for name in names)


def main() -> int:
    given = options()
    for name in given.names + given.skip:
        if not any(matches(one, [name]) for one in BENCHMARKS):
            sys.exit(f"No benchmark is called {name}; see --list.")
    chosen = [one for one in BENCHMARKS if matches(one, given.names or ["*"])]
    chosen = [one for one in chosen if not matches(one, given.skip)]
    if given.list:
        print("\n".join(f"{one.table:10}{one.name}" for one in chosen))
        return 0

    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = str(given.threads)
    session = Session(
        given.data.resolve(),
        given.out,
        given.threads,
        given.peers,
        given.cap,
        given.enough,
        given.patience,
    )
    if given.publish:
        output.publish(session.results)
        return 0
    session.results["machine"] = output.machine(given.threads)
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BENCHMARK_SCRATCH"] = scratch
        for benchmark in chosen:
            start = time.monotonic()
            try:
                row = session.results["rows"][benchmark.name] = benchmark.run(session)
                print(
                    f"{benchmark.name} [{time.monotonic() - start:.0f} s]:",
                    *row.values(),
                    sep=" | ",
                    flush=True,
                )
            except Exception:
                traceback.print_exc()
                failed.append(benchmark.name)
                session.results["rows"].pop(benchmark.name, None)
            session.save()
            (given.out / "tables.md").write_text(output.tables(session.results), encoding="utf-8")
    output.chart(session.results, given.out / "chart.svg")
    if failed:
        print("Failed:", *failed, file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
