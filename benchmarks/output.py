"""The results as Markdown tables and as a chart of error against time."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from catalogue import BENCHMARKS, HEADLINES, RACES, TITLES
from peers import PEERS
from racing import TARGET
from session import Row

_CHARTED = ("shirts-hinge", "fashion-softmax", "news20-softmax")
_FLOOR = 1e-6
_MARKERS = "<!-- (?:end of )?figures -->"


def machine(threads: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    wanted = {"hingeline", "pyspark", *(peer.package for peer in PEERS.values())}
    installed = {one.name.replace("_", "-"): one.version for one in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in sorted(wanted & {*installed}))
    processor = names[0] if names else platform.processor()
    return f"{processor}, {threads} of {os.cpu_count()} cores, {platform.system()}. {versions}."


def table(rows: list[Row]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def tables(results: dict[str, Any]) -> str:
    parts = [results["machine"]]
    for group, title in TITLES.items():
        names = [one.name for one in BENCHMARKS if one.table == group]
        if rows := [results["rows"][name] for name in names if name in results["rows"]]:
            parts += [f"## {title}", table(rows)]
    return "\n\n".join(parts) + "\n"


def _headlines(rows: dict[str, Row]) -> str:
    shown = ("Hingeline", "peer", "its time", "speed-up")
    return table(
        [
            {"problem": rows[name]["problem"], "size": size}
            | {heading: rows[name][heading] for heading in shown}
            for name, size in HEADLINES.items()
        ]
    )


def publish(results: dict[str, Any]) -> None:
    """Replaces the chart, and what stands between the markers in the docs and the README."""
    root = Path(__file__).parents[1]
    if missing := [name for name in HEADLINES if name not in results["rows"]]:
        raise SystemExit(f"Not published: the results lack {', '.join(missing)}.")
    figures = {"docs/performance.md": tables(results), "README.md": _headlines(results["rows"])}
    for name, text in figures.items():
        before, _, after = re.split(_MARKERS, (root / name).read_text(encoding="utf-8"))
        page = f"{before}<!-- figures -->\n\n{text.strip()}\n\n<!-- end of figures -->{after}"
        (root / name).write_text(page, encoding="utf-8")
    chart(results, root / "docs/images/speed.svg")


def chart(results: dict[str, Any], path: Path) -> None:
    """Our line follows one fit. Each of a peer's points is a run at one tolerance."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    drawn = results["charts"]
    titles = [title for name in _CHARTED if (title := str(RACES[name].problem)) in drawn]
    if not (titles := titles or list(drawn)[:3]):
        return
    figure = Figure((3.7 * len(titles), 3.3), layout="constrained")
    panels = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
    for axes, title in zip(panels, titles, strict=True):
        for name, points in drawn[title].items():
            style = {"color": "#c2410c", "linewidth": 2} if name == "Hingeline" else {"marker": "o"}
            if points[0][1] is None:
                axes.axvline(points[0][0], linestyle="--", label=name)
                continue
            errors = [max(error, _FLOOR) for _, error in points]
            axes.loglog([seconds for seconds, _ in points], errors, label=name, **style)
        axes.axhline(TARGET, color="grey", linestyle=":")
        axes.set(title=title, xlabel="seconds", ylim=(_FLOOR / 2, 300))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small", loc="upper left")
    panels[0].set_ylabel("objective above the optimum, relative")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hingeline"}):
        figure.savefig(path, metadata={"Date": None})
