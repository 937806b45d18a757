import os

import pytest
from support import python

from linwise.core import system
from linwise.wisdom.profile import Profile


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "3000", "cpu/cpu.cfs_period_us": "1000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 8),
    ],
)
def test_a_container_quota_caps_the_threads(tmp_path, monkeypatch, groups, files, cores):
    Profile.here(None)  # The processor's facts are cached from the real root.
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(system, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)))
    profile = Profile.here(64)
    assert (profile.cores, profile.threads) == (cores, cores)


@pytest.mark.parametrize(
    "limit",
    [
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        "os.environ['LINWISE_THREADS'] = '1'",
    ],
)
def test_no_thread_starts_beyond_the_limit(limit):
    script = f"""
        import os
        {limit}
        import numpy as np, linwise
        before = len(os.listdir("/proc/self/task"))
        linwise.Planner(backends=["cpp"]).plan("cholesky(f64[400,400])")
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert python(script).stdout.strip() == "0"


def test_a_helper_keeps_off_one_core_and_the_caller_keeps_them_all():
    script = """
        import os, numpy as np, linwise
        cores, before = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
        planner = linwise.Planner(backends=["cpp"], effort="estimate", threads=2)
        planner.cholesky(np.eye(400))
        helpers = set(os.listdir("/proc/self/task")) - before
        assert os.sched_getaffinity(0) == cores
        print([len(cores - os.sched_getaffinity(int(helper))) for helper in helpers])
    """
    assert python(script).stdout.strip() == ("[1]" if system.usable_cores() > 1 else "[]")
