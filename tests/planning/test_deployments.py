"""Thread limits, a changed BLAS, other machines' wisdom and that of earlier releases."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support import linwise, python, record, stored, write_wisdom
from threadpoolctl import threadpool_limits

from linwise import Planner, WisdomWarning
from linwise.backends import LIGHT, backend_named
from linwise.core import system
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import backend_of

KEY = "inv(f32[4000,4,4])"
STACK = np.tile(np.eye(4, dtype="f") + 0.1, (4000, 1, 1))
SERVING = """
    import numpy as np, linwise
    def serving():
        linwise.planner.inv(np.tile(np.eye(4, dtype="f") + 0.1, (4000, 1, 1)))
        return linwise.planner.stats()["inv(f32[4000,4,4])"]["candidate"]
"""
ONE, ALL = "cpp.lanes(threads=1)", f"cpp.lanes(threads={system.usable_cores()})"
needs_cores = pytest.mark.skipif(system.usable_cores() < 2, reason="there is only one core")


@pytest.fixture(autouse=True)
def no_limits(monkeypatch):
    for name in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(name)


@needs_cores
@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, ALL),
        ({"OMP_NUM_THREADS": "1"}, ONE),
        ({"OMP_NUM_THREADS": "1,4"}, ONE),
        ({"OPENBLAS_NUM_THREADS": "1"}, ONE),
        ({"OMP_NUM_THREADS": "1", "LINWISE_THREADS": "999"}, ALL),
    ],
)
def test_limits_in_the_environment(environment, expected):
    done = python(f"{SERVING}\n    print(serving())", LINWISE_EFFORT="estimate", **environment)
    assert done.stdout.strip() == expected


@needs_cores
def test_threadpool_limits_are_followed_call_by_call_unless_threads_is_given():
    def serving(planner):
        before = {route: route.calls for route in planner._decider.direct.routes.values()}
        planner.inv(STACK)
        routes = planner._decider.direct.routes.values()
        (route,) = [route for route in routes if route.calls != before.get(route)]
        return route.candidate

    following, fixed = Planner(effort="estimate"), Planner(effort="estimate", threads=999)
    for _ in range(3):
        assert serving(following) == ALL
        with threadpool_limits(1):
            assert (serving(following), serving(fixed)) == (ONE, ALL)


@needs_cores
def test_joblib_workers_keep_to_their_share():
    script = f"""{SERVING}
    from joblib import Parallel, cpu_count, delayed
    print(*set(Parallel(cpu_count())(delayed(serving)() for _ in range(4))))
    """
    assert python(script, LINWISE_EFFORT="estimate").stdout.strip() == ONE


@needs_cores
def test_a_list_of_thread_counts_prepares_each():
    cores = system.usable_cores()
    linwise("tune", KEY, "--effort", "measure", "--threads", f"1,{cores + 2}", "--wisdom", "w.json")
    assert [profile.threads for profile in Document.read(Path("w.json")).profiles] == [1, cores]
    strictly = {"LINWISE_WISDOM": "w.json", "LINWISE_WISDOM_ONLY": "1"}
    for limit in ({}, {"LINWISE_THREADS": "1"}, {"OMP_NUM_THREADS": "1"}):
        served = python(f"{SERVING}\n    print(serving())", **strictly, **limit).stdout
        assert "threads=1" in served or not limit


@needs_cores
@pytest.mark.parametrize("entry", [{ALL: 1e-5, ONE: 2e-5}, {ALL: 1e-5}])
def test_wisdom_filed_without_regard_to_a_limit_serves_within_it(entry):
    cores = system.usable_cores()
    write_wisdom("w.json", {KEY: entry}, Profile.here(None).with_threads(cores, 1))
    strictly = {"LINWISE_WISDOM": "w.json", "LINWISE_WISDOM_ONLY": "1", "OMP_NUM_THREADS": "1"}
    done = python(f"{SERVING}\n    print(serving())", **strictly)
    assert (done.stdout.strip(), done.stderr) == (ONE, "")


@needs_cores
def test_a_first_call_under_a_passing_limit_finds_wisdom_tuned_without_one():
    planner = Planner(wisdom=write_wisdom("w.json", {KEY: {ALL: 1, ONE: 2}}), wisdom_only=True)
    with threadpool_limits(1):
        planner.inv(STACK)
    assert planner.stats()[KEY]["candidate"] == ONE


@needs_cores
def test_every_light_candidate_of_format_1_still_serves():
    released = Document.read(Path(__file__).parents[1] / "wisdom/released-candidates.json")
    for _, key, entry in released.entries():
        for name in entry:
            assert backend_of(name) in LIGHT
            profile = Profile.here(2)
            path = write_wisdom("w.json", {key: {name: 1e-6}}, profile)
            planner = Planner(wisdom=path, wisdom_only=True, threads=2)
            assert list(planner.plan(key).timings) == [name]


def shown(path):
    rows = json.loads(linwise("show", "--wisdom", path, "--json").stdout)
    return [row for row in rows if not row["differences"]], linwise("show", "--wisdom", path).stdout


def test_another_blas_expires_only_what_ran_on_it():
    key = "inv(f64[9,9])"
    Planner(wisdom="w.json").plan(key)
    before = stored("w.json")[key]
    assert before["numpy.inv"].blas and before["scipy.getrf"].blas
    swapped = {"numpy.inv": replace(before["numpy.inv"], blas="mkl 2021", seconds=1e-9)}
    write_wisdom("w.json", {key: before | swapped})

    (row,), table = shown("w.json")
    assert list(row["expired"]) == ["numpy.inv"] and "expired for numpy" in " ".join(table.split())
    assert "mkl 2021" in linwise("check", key, "--wisdom", "w.json", check=False).stdout
    with pytest.warns(WisdomWarning, match="predates an upgrade"):
        assert Planner(wisdom="w.json", wisdom_only=True).plan(key).backend == "numpy"
    assert Planner(wisdom="w.json").plan(key).source == "measured"
    assert stored("w.json")[key]["numpy.inv"].blas == before["numpy.inv"].blas


@pytest.mark.skipif("avx2" not in system.instruction_sets(), reason="it needs x86's AVX2")
def test_other_blas_kernels_count_as_another_blas():
    tune = "tune", "inv(f64[9,9])", "--backends", "numpy,scipy", "--effort", "measure", "--json"
    runs = (linwise(*tune, OPENBLAS_CORETYPE=core) for core in ("Haswell", "Haswell", "Nehalem"))
    sources = [json.loads(done.stdout)[0]["source"] for done in runs]
    assert sources == ["measured", "wisdom", "measured"]


def test_adopted_records_are_marked_until_this_machine_has_its_own():
    key, elsewhere = "inv(f64[9,9])", replace(Profile.here(None), cpu="Other")
    entry = {"numpy.inv": record(1e-9, backend_named("numpy").version())}
    linwise(
        "import", write_wisdom("in.json", {key: entry}, elsewhere), "--adopt", "--wisdom", "w.json"
    )
    (row,), table = shown("w.json")
    assert row["adopted"] == ["numpy.inv"] and "adopted" in table
    linwise("tune", key, "--effort", "measure", "--wisdom", "w.json")
    assert shown("w.json")[0][0]["adopted"] == []


@needs_cores
def test_wisdom_from_all_cores_serves_a_process_on_one():
    linwise("tune", KEY, "--backends=cpp", "--wisdom=tuned.json")
    pinned = "    import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    program = f"{pinned}{SERVING}\n    print(serving())"
    done = python(program, LINWISE_WISDOM="tuned.json", LINWISE_WISDOM_ONLY="1")
    assert done.stdout.strip() in stored("tuned.json")[KEY] and "threads=1" in done.stdout


@needs_cores
def test_openmp_binding_the_main_thread_costs_no_cores():
    program = f"""
    import os, numpy, sklearn.cluster
    assert len(os.sched_getaffinity(0)) == 1
    before = set(os.listdir("/proc/self/task"))
    {SERVING}
    print(serving())
    workers = set(os.listdir("/proc/self/task")) - before
    assert set().union(*(os.sched_getaffinity(int(x)) for x in workers)) - os.sched_getaffinity(0)
    """
    assert python(program, LINWISE_EFFORT="estimate", OMP_PROC_BIND="true").stdout.strip() == ALL


@needs_cores
def test_a_fork_finds_no_workers_and_they_come_back():
    python(
        f"""{SERVING}
    import os, warnings
    threads = lambda: len(os.listdir("/proc/self/task"))
    assert threads() == 1 and serving() == {ALL!r} and threads() > 1
    warnings.simplefilter("error")
    if os.fork() == 0:
        os._exit(serving() != {ALL!r})
    assert os.wait()[1] == 0 and threads() == 1
    assert serving() == {ALL!r} and threads() > 1
    """,
        LINWISE_EFFORT="estimate",
        LINWISE_THREADS="999",
        OPENBLAS_NUM_THREADS="1",
    )


def test_a_named_file_that_is_missing_is_reported_once_and_never_by_a_routed_call():
    settings = {"LINWISE_WISDOM": "mistyped.json", "LINWISE_EFFORT": "estimate"}
    program = f"{SERVING}\n    serving(), linwise.planner.det(np.eye(3))"
    assert python(program, **settings).stderr.count("Warning: there is no wisdom file") == 1
    Path("routed.py").write_text("import numpy as np; np.linalg.inv(np.eye(3) * [[[1]]] * 2)")
    assert linwise("run", "routed.py", **settings).stderr == ""
    write_wisdom("mistyped.json", {})
    assert python(program, **settings).stderr == ""


@pytest.mark.parametrize("columns", [2, 4])
def test_a_timing_that_may_be_of_another_routine_is_not_credited(columns):
    key = f"solve_triangular(f64[300,300], f64[300,{columns}])"
    path = write_wisdom("old.json", {key: {"numpy.solve_triangular": 1e-9}})
    planner = Planner(wisdom=path, effort="estimate")
    planner.solve_triangular(np.eye(300), np.ones((300, columns)))
    assert planner.stats()[key]["source"] == "estimate"
