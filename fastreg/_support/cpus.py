"""How many threads this process should use, unless it is told otherwise."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def default_threads() -> int:
    """The least of the CPUs, the affinity mask, the cgroups' quotas and the environment's caps."""
    limits = [
        os.cpu_count(),
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None,
        *cpu_quotas(Path("/")),
        count_in("PYTHON_CPU_COUNT"),  # which Python itself reads only from 3.13
        count_in("FASTREG_NUM_THREADS") or count_in("OMP_NUM_THREADS"),
    ]
    return min(filter(None, limits), default=1)


def count_in(variable: str) -> int | None:
    """OpenMP allows a list, with a count for each level of nesting."""
    count = os.environ.get(variable, "").partition(",")[0].strip()
    return int(count) if count.isdecimal() else None


def cpu_quotas(root: Path) -> Iterator[int]:
    """The quotas, in CPUs rounded up, of this process's Linux cgroup and of each one above it.

    A container may see its own cgroup at the top of the tree, whatever its path is said to be.
    """
    for line in text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            files = ["cpu.max"]
        elif "cpu" in controllers.split(","):
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level
            match " ".join(text_of(folder / name) for name in files).split():
                case [quota, period] if quota.isdecimal():  # no quota is "max" or "-1"
                    yield math.ceil(int(quota) / int(period))


def text_of(path: Path) -> str:
    """Empty if the file cannot be read, as on other systems."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
