"""Who serves a routed call, and that a routed program repeats bit for bit."""

import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import support
from support import python, stored, write_wisdom

import linwise
from linwise.ops import OPS
from linwise.ops.reading import read_problem
from linwise.ops.scipy import translations
from linwise.workload import gain

SEEDED = """
    import hashlib, sys
    import numpy as np, scipy.linalg

    sizes, digests = [3, 9, 21, 22, 23, 47, 130, 141], {}
    functions = [np.linalg.inv, np.linalg.svdvals, scipy.linalg.det, lambda a: a[None] @ a.T]
    for _ in range(12):
        for n in sizes[:: int(sys.argv[1])]:
            a = np.random.default_rng(n).random((n, n))
            results = (np.asarray(function(a)).tobytes() for function in functions)
            digests.setdefault(n, set()).add(hashlib.sha1(b"".join(results)).hexdigest())
    assert all(len(found) == 1 for found in digests.values())
    print(sorted(digests.items()))
"""
BUSY = """
    import sys, numpy as np
    stack = np.eye(5) + np.zeros((2000, 5, 5))
    for _ in range(300):
        np.linalg.inv(stack)
    print(np.linalg.det(np.eye(2)))
    sys.exit(3)
"""


def inverse(shape):
    return f"inv(f64[{shape}], check_finite=False)"


@pytest.mark.parametrize("has_wisdom", [False, True])
def test_a_program_repeats_in_any_order_of_calls_and_writes_nothing(write, tmp_path, has_wisdom):
    known = {inverse(f"{n},{n}"): {"numpy.inv": 1e-6} for n in (22, 44, 160) if has_wisdom}
    before = Path(write_wisdom("w.json", known)).read_bytes()
    program = write(SEEDED)
    runs = [support.linwise("run", program, step, LINWISE_WISDOM="w.json") for step in (1, 1, -1)]
    assert len({done.stdout for done in runs}) == 1
    assert Path("w.json").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {program, "w.json"}


def test_lists_get_the_bits_of_arrays_from_the_first_call(default_planner):
    planner, a = default_planner(effort=None), np.random.default_rng(0).random((9, 9))
    with linwise.install():
        assert len({np.linalg.inv(x).tobytes() for x in (a.tolist(), a, a.tolist())}) == 1
    assert [row["calls"] for row in planner.stats().values()] == [3]


def test_a_matrix_in_doubt_does_not_change_who_serves_the_next(default_planner):
    a = np.eye(9) + np.random.default_rng(0).random((9, 9)) / 9
    default_planner(effort=None)
    with linwise.install():
        first = np.linalg.cholesky(a)
        for _ in range(300):
            with pytest.raises(np.linalg.LinAlgError):
                np.linalg.cholesky(-a)
        np.testing.assert_array_equal(np.linalg.cholesky(a), first)


def test_where_the_prior_shows_no_clear_gain_the_original_serves(default_planner):
    planner = default_planner(effort=None)
    shapes = [((90, 90), (90, 90)), ((9000, 7), (7, 30)), ((20, 90, 90), (20, 90, 90))]
    with linwise.install():
        for left, right in shapes:
            assert (np.ones(left) @ np.ones(right) == left[-1]).all()
    assert [s["backend"] for s in planner.stats().values()] == ["numpy", "cpp", "cpp"]


def test_shapes_that_never_repeat_are_all_served_by_few_routes(default_planner):
    planner, points = default_planner(effort=None), np.random.default_rng(0).random((80, 80))
    shapes = [points[:rows, :columns].copy() for rows in range(41, 81) for columns in range(21, 41)]
    expected = [np.linalg.svdvals(a) for a in shapes]
    with linwise.install():
        for a, values in zip(shapes, expected, strict=True):
            np.testing.assert_allclose(np.linalg.svdvals(a), values, rtol=1e-12)
    assert [row["calls"] for row in planner.stats().values()] == [1] * 800
    assert len(planner._decider.routed.routes) == 16


def test_under_wisdom_only_a_miss_goes_to_the_original_and_one_line_counts_them(write):
    write_wisdom("w.json", {inverse("3,3"): {"numpy.inv": 1e-6}})
    program = write("""
        import numpy as np, scipy.linalg
        for n in (3, 3, 4, 4, 21, 22):
            print(np.linalg.inv(np.eye(n)).trace(), scipy.linalg.det(np.eye(n)))
    """)
    done = support.linwise("run", program, LINWISE_WISDOM="w.json", LINWISE_WISDOM_ONLY="1")
    assert done.stdout == python(Path(program).read_text()).stdout
    assert done.stderr == "linwise: 10 routed calls had no wisdom, and went to NumPy or SciPy\n"


def test_a_short_program_loads_neither_scipy_nor_plug_ins_nor_the_tuner():
    source = """
        import sys, numpy as np, linwise
        linwise.install()
        for _ in range(20_000):
            np.linalg.inv(np.eye(40))
        unwanted = {"scipy", "importlib.metadata", "linwise.timing.tuner"}
        print(len(linwise.planner.stats()), unwanted & set(sys.modules))
    """
    assert python(source).stdout == "1 set()\n"


def test_only_an_op_that_says_so_is_routed():
    says_so = {name for name, op in OPS.items() if vars(type(op)).get("is_routed")}
    assert says_so <= set(filter(translations.translator, OPS)) <= set(dir(scipy.linalg))
    assert not translations.ScipyOp.is_routed


def test_tune_runs_the_program_and_then_tunes_what_took_its_time(write):
    program = write(BUSY)
    done = support.linwise("run", "--tune", "--wisdom", "w.json", program, check=False)
    assert (done.returncode, done.stdout) == (3, "1.0\n")
    assert "tuned 1 of the 1 problems" in done.stderr and "the next run should" in done.stderr
    assert list(stored("w.json")) == [inverse("2000,5,5")]
    again = support.linwise("run", "--tune", "-q", "--wisdom", "w.json", program, check=False)
    assert (again.returncode, again.stderr) == (3, "")


def test_tune_says_what_the_next_run_gains(write):
    write_wisdom("w.json", {inverse("2001,5,5"): {"numpy.inv": 1}})  # It lends a slow choice.
    done = support.linwise("run", "--tune", "--wisdom", "w.json", write(BUSY), check=False)
    assert "the next run should save about" in done.stderr


def test_tune_keeps_to_its_time_limit(write):
    arguments = "--tune", "--time-limit", "1e-9", "--wisdom", "w.json", write(BUSY)
    done = support.linwise("run", *arguments, check=False)
    assert done.returncode == 3 and "out of time" in done.stderr
    assert not Path("w.json").exists()


def tuned(source, write, **environment):
    done = support.linwise("run", "--tune", "--wisdom", "w.json", write(source), **environment)
    return list(stored("w.json")) if Path("w.json").exists() else done.stderr


def test_tune_sees_the_work_of_a_pool_whose_workers_are_killed(write):
    source = """
        import multiprocessing, numpy as np
        def work(calls):
            stack = np.eye(5) + np.zeros((200, 5, 5))
            for _ in range(calls):
                np.linalg.inv(stack)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, [3000] * 2)
    """
    assert tuned(source, write) == [inverse("200,5,5")]


def test_tune_takes_one_problem_for_a_size_class_of_minor_ones():
    planner = linwise.Planner()
    keys = [f"svdvals(f64[{m},{n}])" for m in range(81, 97) for n in range(41, 49)]
    workload = Counter(map(read_problem, [*keys, "det(f64[3,3])"]))
    seconds = 1e4 * planner._decider.tuning_problem(read_problem(keys[-1])).rough_seconds
    assert gain.worth_tuning(planner._decider, workload, seconds) == {read_problem(keys[-1]): 128}


def test_tune_leaves_an_earlier_recording_alone_and_serves_the_planners_own_calls(write):
    Path("load.txt").write_text("svd(f64[300,300]) * 100000\n")
    source = """
        import numpy as np, linwise
        for _ in range(300):
            linwise.planner.inv(np.eye(5) + np.zeros((2000, 5, 5)))
    """
    assert tuned(source, write, LINWISE_RECORD="load.txt") == ["inv(f64[2000,5,5])"]
    support.linwise("run", "--wisdom", "w.json", write(source), LINWISE_WISDOM_ONLY="1")


def test_trouble_in_tuning_does_not_change_the_exit_status(write):
    Path("w.json").write_text("junk")
    done = support.linwise("run", "--tune", "--wisdom", "w.json", write(BUSY), check=False)
    assert done.returncode == 3 and "nothing more is tuned" in done.stderr


def test_an_interrupted_program_is_not_tuned_and_one_that_stops_cleanly_is(write):
    source = BUSY.replace("sys.exit(3)", "import signal; {}; signal.raise_signal(signal.SIGINT)")
    program = write(source.format("signal.signal(signal.SIGINT, signal.default_int_handler)"))
    done = support.linwise("run", "--tune", "--wisdom", "w.json", program, check=False)
    assert done.returncode == -signal.SIGINT and "nothing is tuned" in done.stderr
    assert tuned(source.format("signal.signal(2, lambda *_: sys.exit())"), write) == [
        inverse("2000,5,5")
    ]
