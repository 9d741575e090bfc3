"""A cap on a process's memory, its cached pages of files included, by a Linux control group."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")


def _own_group() -> tuple[Path, str]:
    """This process's memory group, and the name of the limit's file in that version of cgroups."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = {kind: path[1:] for _, kind, path in (line.split(":", 2) for line in lines)}
    if "memory" in groups:
        return _ROOT / "memory" / groups["memory"], "memory.limit_in_bytes"
    return _ROOT / groups.get("", ""), "memory.max"


@contextmanager
def capped(size: int) -> Iterator[Path | None]:
    """A new group inside this process's own, or None if the system does not allow one."""
    with ExitStack() as cleanup:
        try:
            parent, limit = _own_group()
            group = parent / f"hingeline-{os.getpid()}"
            group.mkdir()
            cleanup.callback(group.rmdir)
            (group / limit).write_text(str(size))
        except OSError:
            yield None
        else:
            yield group


def join(group: Path) -> None:
    """Counts what this process takes from now on against the group's cap."""
    (group / "cgroup.procs").write_text(str(os.getpid()))
