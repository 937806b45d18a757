"""The planner's public behaviour, with the real light backends."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import python, stored, write_wisdom

from linwise import NoBackendError, Planner, TooLargeError, TriangleWarning, UsageError, WisdomMiss
from linwise.planning import router

A, B = np.eye(6) + 0.1, np.ones(6)
KEY = "solve(f64[6,6], f64[6])"


def source_of(planner, key=KEY):
    return planner.stats()[key]["source"]


def test_a_first_call_is_tuned_and_remembered(large_budget):
    first, second = Planner(), Planner(wisdom_only=True)
    np.testing.assert_allclose(A @ first.solve(A, B), B)
    np.testing.assert_array_equal(second.solve(A, B), first.solve(A, B))
    assert (source_of(first), source_of(second)) == ("measured", "wisdom")
    assert first.stats()[KEY]["calls"] == 2


def test_a_plan_describes_itself_and_refuses_other_operands():
    plan = Planner().plan("solve_triangular", A, B, lower=True)
    assert plan.problem == "solve_triangular(f64[6,6], f64[6], lower=True)"
    assert {name.partition(".")[0] for name in plan.timings} == {"cpp", "scipy", "numpy"}
    assert {"scipy.trsv", "scipy.trsm", "scipy.trtrs"} <= set(plan.timings)
    for _ in range(2):
        np.testing.assert_allclose(np.tril(A) @ plan(A, B), B)
    others = [(A[:5, :5], B[:5]), (A.T, B), (A, B + 0j), (A, B[:5]), (A, np.ones((6, 0)))]
    for operands in others:
        with pytest.raises(UsageError, match="this plan is for"):
            plan(*operands)
    with pytest.raises(UsageError, match="this plan is for"):
        plan(A, B, lower=False)


def test_a_plan_warns_of_a_lower_triangle_only_if_lower_was_left_out():
    planner, lower, key = Planner(), np.tril(A), "solve_triangular(f64[6,6], f64[6]"
    for flag in (True, False):
        plans = [
            planner.plan("solve_triangular", A, B, lower=flag),
            planner.plan(f"{key}, 0, {flag})"),
        ]
        for plan in (*plans, pickle.loads(pickle.dumps(plans[0]))):
            plan(lower, B)
    with pytest.warns(TriangleWarning):
        planner.plan(f"{key})")(lower, B)


def test_a_close_size_borrows_and_a_far_one_does_not(large_budget):
    planner = Planner()
    planner.plan("inv(f64[40,40])")
    for n in (42, 60):
        planner.inv(np.eye(n))
    assert [source_of(planner, f"inv(f64[{n},{n}])") for n in (42, 60)] == ["nearby", "measured"]


def test_estimate_goes_by_the_nearest_wisdom_and_then_the_prior():
    write_wisdom("w.json", {"det(f64[30,30])": {"numpy.det": 1e-6, "scipy.getrf": 1e-3}})
    planner = Planner(wisdom="w.json", effort="estimate")
    near = planner.plan("det(f64[36,36])")
    assert (near.backend, near.source, near.timings) == ("numpy", "nearby", {})
    assert "going by det(f64[30,30])" in planner.explain("det(f64[35,35])")
    assert planner.plan("inv(f64[70,70])").source == "estimate"
    assert planner.plan("inv(f32[7,7].strided)").backend == "cpp"
    assert list(stored("w.json")) == ["det(f64[30,30])"]


def test_wisdom_only_neither_borrows_nor_writes_and_names_the_cause():
    Planner(wisdom="w.json").plan("inv(f64[40,40])")
    before = Path("w.json").read_bytes()
    with pytest.raises(WisdomMiss, match=r"nearest known is inv\(f64\[40,40\]\)"):
        Planner(wisdom="w.json", wisdom_only=True).inv(np.eye(41))
    assert Path("w.json").read_bytes() == before


def test_a_miss_names_the_thread_count():
    planner = Planner(threads=1)
    planner.plan(KEY)
    if Planner()._decider.profile.threads == 1:
        pytest.skip("there is only one core")
    with pytest.raises(WisdomMiss, match="threads is 1 there and"):
        Planner(wisdom_only=True).solve(A, B)


def test_named_backends_are_not_quietly_replaced():
    pytest.importorskip("numba")
    with pytest.raises(NoBackendError, match=r"numba: complex factor.*xla_aot: "):
        Planner(backends=["numba", "xla_aot"]).lu_factor(A + 1j)
    assert Planner(backends=["numpy"]).plan(KEY).backend == "numpy"


def test_the_environment_sets_the_defaults(monkeypatch):
    monkeypatch.setenv("LINWISE_WISDOM", "other.json")
    monkeypatch.setenv("LINWISE_BACKENDS", " SciPy, numpy")
    monkeypatch.setenv("LINWISE_THREADS", "1")
    assert Planner().plan(KEY).backend in ("scipy", "numpy")
    assert '"threads":1' in Path("other.json").read_text()
    monkeypatch.setenv("LINWISE_WISDOM_ONLY", "yes")
    with pytest.raises(WisdomMiss):
        Planner().inv(A)
    monkeypatch.setenv("LINWISE_EFFORT", "Estimate")
    assert Planner(wisdom_only=False).plan("inv", A).source == "estimate"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"effort": "hard"}, "unknown effort 'hard'; choose from estimate, measure"),
        ({"backends": ["cuda"]}, "unknown backend 'cuda'; choose from cpp, scipy"),
        ({"backends": []}, "empty"),
        ({"threads": 0}, "threads must be"),
        ({"time_limit": -1}, "time limit must be"),
    ],
)
def test_bad_settings(setting, message):
    with pytest.raises(UsageError, match=message):
        Planner(**setting)


def test_too_large_a_problem_is_refused_before_allocating():
    with pytest.raises(TooLargeError, match="GiB"):
        Planner().plan("matmul(f64[9000000,9000000], f64[9000000,9000000])")


def test_explain_measures_nothing_and_says_what_is_unplanned():
    planner = Planner(wisdom="w.json")
    assert "not timed yet" in planner.explain(KEY)
    assert "goes to SciPy" in planner.explain("solve", A, B, assume_a="banded")
    assert "goes to SciPy" in planner.explain("eigh", A, subset_by_index=[0, 1])
    assert not Path("w.json").exists()
    assert planner.plan(KEY).backend in planner.explain("solve", A, B).splitlines()[1]


def test_import_and_forget_take_effect_at_once():
    planner = Planner(wisdom=":memory:", wisdom_only=True)
    planner.import_wisdom(write_wisdom("in.json", {KEY: {"numpy.solve": 1e-6}}))
    planner.solve(A, B), planner.solve(A, B)
    assert planner.stats()[KEY]["backend"] == "numpy"
    planner.forget_wisdom()
    with pytest.raises(WisdomMiss):
        planner.solve(A, B)


def test_planners_plans_and_ops_pickle():
    planner = Planner(wisdom=":memory:", backends=["scipy"])
    plan = pickle.loads(pickle.dumps(planner.plan(KEY)))
    assert (plan.backend, plan.source) == ("scipy", "wisdom")
    np.testing.assert_array_equal(plan(A, B), pickle.loads(pickle.dumps(planner.solve))(A, B))


def test_threads_share_a_planner_and_its_pool():
    planner, random = Planner(wisdom="w.json"), np.random.default_rng(0)
    matrices = [random.standard_normal((n, n)) + n * np.eye(n) for n in (5, 30, 130, 260)]
    plans = [planner.plan("inv", a) for a in matrices]
    expected = [plan(a) for plan, a in zip(plans, matrices, strict=True)]
    with ThreadPoolExecutor(8) as pool:
        planned = list(pool.map(lambda plan, a: plan(a), plans * 40, matrices * 40))
        results = list(pool.map(planner.inv, matrices * 40))
        list(pool.map(planner.plan, [f"det(f64[{n},{n}])" for n in range(2, 18)]))
    assert all(map(np.array_equal, planned, expected * 40))
    assert all(map(np.allclose, results, expected * 40))
    planner.export_wisdom("all.json")
    assert len(stored("all.json")) == 20


def test_routes_are_bounded(monkeypatch):
    monkeypatch.setattr(router, "MOST_ROUTES", 10)
    planner = Planner(effort="estimate")
    for n in [*range(1, 30), 1]:
        assert planner.matmul(np.ones(n), np.ones(n)) == n
    assert len(planner._decider.direct.routes) == 10


def test_import_is_light_and_touches_no_file(tmp_path):
    script = """
        import sys
        from linwise import planner
        print(*{"tensorflow", "numba", "torch", "scipy"} & set(sys.modules))
    """
    assert python(script).stdout.strip() == ""
    assert not list(tmp_path.iterdir())


def test_everything_else_works_without_the_extension():
    script = """
        import sys
        sys.modules["linwise._native"] = None
        import numpy as np, linwise
        a = np.eye(3) + 1
        assert np.allclose(a @ linwise.planner.inv(a), np.eye(3))
        plan = linwise.planner.plan("lu_factor", a, errors="nan")
        assert plan.backend == "scipy" and np.isnan(plan(a * np.inf)[0]).all()
        print(linwise.planner.explain("inv", a))
    """
    assert "declined: the native extension did not load" in python(script).stdout


def test_a_plan_takes_the_arguments_that_made_it():
    planner, a = Planner(wisdom=":memory:"), np.diag([4.0, 9.0])
    assert (planner.plan("cholesky", a, True)(a, True) == np.diag([2, 3])).all()
    with pytest.raises(UsageError, match="this plan is for"):
        planner.plan("cholesky", a, True)(a, False)
    block = np.eye(3, dtype=np.float32)[:2, :2]
    assert (planner.plan("matmul(f32[2,2].strided, f64[2,2])")(block, a) == a).all()
    for method in (planner.plan, planner.explain):
        with pytest.raises(UsageError, match="an op's name"):
            method(len, a)


def test_a_child_forked_during_another_threads_first_call():
    source = """
        import os, signal, threading, numpy as np
        from linwise import planner
        from linwise.wisdom.profile import Profile

        here, inside, forked = Profile.here, threading.Event(), threading.Event()
        def stalled(threads):
            Profile.here = here
            inside.set(), forked.wait()
            return here(threads)
        Profile.here = stalled
        threading.Thread(target=planner.inv, args=[np.eye(30)]).start()
        inside.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(int(planner.inv(np.eye(3) / 7)[0, 0].round()))
        forked.set()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(source).stdout.strip() == "7"
