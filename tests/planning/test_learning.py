"""What the planner learns from a program's own calls."""

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import python, record, stored, write_wisdom

from linwise import Planner
from linwise.backends import backend_named
from linwise.planning import allowance

A = np.arange(16.0).reshape(4, 4)
KEY = "matmul(f64[4,4], f64[4,4])"


@pytest.fixture
def runners(plug_ins):
    plug_ins("sprinter", "stayer", "cheat", module="paced_backends")
    import paced_backends

    paced_backends.PROGRAM.update(operand=A, calls=[], stayer_fails=False)
    return paced_backends.PROGRAM


def has_settled(planner):
    return all(route.on_review is None for route in planner._decider.routes.values())


def run_until_settled(planner, call=None):
    """The number of calls."""
    deadline = time.monotonic() + 60
    for count in itertools.count(1):
        assert call() if call else (planner.matmul(A, A) == A @ A).all()
        if has_settled(planner):
            return count
        assert time.monotonic() < deadline
    return None


def test_the_programs_calls_overturn_a_verdict_from_samples(runners):
    settings = {"wisdom": "w.json", "backends": ["sprinter", "stayer"]}
    planner = Planner(**settings)
    assert planner.plan(KEY).backend == "sprinter"
    assert all(record.is_provisional for record in stored("w.json")[KEY].values())

    count = run_until_settled(planner)
    assert len(runners["calls"]) == count
    assert planner.stats()[KEY]["backend"] == "stayer"
    assert planner.stats()[KEY]["calls"] == count
    changes = sum(one != other for one, other in itertools.pairwise(runners["calls"]))
    assert 0 < changes < 10

    planner.export_wisdom("w.json")
    assert stored("w.json")[KEY]["stayer.only"].evidence == "program"
    runners["calls"].clear()
    run_until_settled(Planner(**settings))
    assert set(runners["calls"]) == {"stayer"}


def test_a_plan_and_wisdom_only_never_change_hands(runners):
    settings = {"wisdom": "w.json", "backends": ["sprinter", "stayer"]}
    planner = Planner(**settings)
    plan, strict = planner.plan(KEY), Planner(**settings, wisdom_only=True)
    strict.matmul(A, A)
    run_until_settled(planner)
    runners["calls"].clear()
    for _ in range(100):
        plan(A, A), strict.matmul(A, A)
    assert runners["calls"] == ["sprinter"] * 200


def test_patient_wisdom_is_not_put_on_trial(runners):
    write_wisdom("w.json", {KEY: {"sprinter.only": 1e-6, "stayer.only": 2e-6}})
    run_until_settled(Planner(wisdom="w.json", backends=["sprinter", "stayer"]))
    assert set(runners["calls"]) == {"sprinter"}


def provisional(*names):
    entry = {f"{name}.only": record(i * 1e-4, effort="measure") for i, name in enumerate(names, 1)}
    return Planner(wisdom=write_wisdom("w.json", {KEY: entry}), backends=names)


def test_a_wrong_challenger_never_serves_a_call(runners):
    planner = provisional("sprinter", "cheat")
    run_until_settled(planner)
    planner.export_wisdom("w.json")
    assert set(runners["calls"]) == {"sprinter"}
    assert "wrong result" in stored("w.json")[KEY]["cheat.only"].rejected


def test_a_challenger_that_raises_costs_the_program_nothing(runners):
    runners["stayer_fails"] = True
    planner = provisional("sprinter", "stayer")
    count = run_until_settled(planner)
    assert runners["calls"].count("sprinter") == count
    assert runners["calls"].count("stayer") == 1
    assert planner.stats()[KEY]["backend"] == "sprinter"


@pytest.mark.parametrize("step", ["_start", "_advance", "admit", "_block", "learn", "_reroute"])
def test_ctrl_c_in_a_trial_costs_one_call(runners, step):
    def interrupt(frame, event, argument):
        if frame.f_code.co_name == step:
            raise KeyboardInterrupt

    planner = provisional("sprinter", "stayer")
    sys.settrace(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_until_settled(planner)
    finally:
        sys.settrace(None)
    runners["calls"].clear()
    assert run_until_settled(planner) == len(runners["calls"])


def test_calls_from_many_threads_each_run_once(runners):
    planner = provisional("sprinter", "stayer")
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(run_until_settled, [planner] * 4))
    assert len(runners["calls"]) == sum(counts) and "stayer" in runners["calls"]


def test_without_allowance_a_call_runs_on_the_estimate_until_it_proves_busy(monkeypatch):
    monkeypatch.setattr(allowance, "AT_A_FIRST_CALL", 0)
    planner, key = Planner(wisdom="w.json"), "inv(f64[300,3,3])"
    stack = np.eye(3) + np.random.default_rng(0).random((300, 3, 3)) / 4
    planner.inv(stack)
    assert planner.stats()[key]["source"] == "estimate"
    assert [record.evidence for record in stored("w.json")[key].values()] == ["call"]
    np.testing.assert_allclose(
        Planner(wisdom="w.json", wisdom_only=True).inv(stack), planner.inv(stack)
    )
    count = run_until_settled(planner, lambda: np.allclose(planner.inv(stack) @ stack, np.eye(3)))
    assert planner.stats()[key]["source"] == "measured"
    assert planner.stats()[key]["calls"] == count + 2


def test_errors_are_the_same_during_trials():
    planner, stack = Planner(wisdom=":memory:"), np.tile(np.eye(3) + 0.1, (50, 1, 1))
    bad = stack.copy()
    bad[7] = 0

    def call():
        with pytest.raises(np.linalg.LinAlgError, match="7"):
            planner.cholesky(bad)
        failed = np.isnan(planner.cholesky(bad, errors="nan")).any(axis=(1, 2))
        return np.flatnonzero(failed).tolist() == [7] and planner.cholesky(stack).any()

    run_until_settled(planner, call)
    (entry,) = (entry for _, _, entry in planner._decider.store.everything().entries())
    assert sum(record.evidence == "program" for record in entry.values()) > 1


def test_stronger_evidence_beats_newer():
    version, one = backend_named("numpy").version(), "cpp.small(threads=1)"
    learnt = {
        "numpy.matmul": record(1e-6, version, effort="measure", evidence="program"),
        one: record(2e-6, effort="measure", evidence="program"),
    }
    glanced = {one: record(1e-7, day=9, effort="measure")}
    planner = Planner(wisdom=write_wisdom("w.json", {KEY: learnt}), wisdom_only=True)
    planner.import_wisdom(write_wisdom("new.json", {KEY: glanced}))
    assert planner.plan(KEY).backend == "numpy"
    assert stored("w.json")[KEY] == learnt


def test_learning_never_imports_scipy_linalg_for_a_problem_that_it_can_answer():
    script = """
        import sys, time, numpy as np
        from linwise import Planner
        a, planner = np.eye(9) + 0.1j, Planner(backends=["scipy", "numpy"])
        while time.process_time() < 1:
            planner.inv(a)
        print("scipy.linalg" in sys.modules, *Planner().plan("inv", a).timings)
    """
    from linwise.core import blas

    is_imported, *timed = python(script).stdout.split()
    assert {"scipy.getrf", "numpy.inv"} <= set(timed)
    assert is_imported == str(blas.bundled_scipy_routine("dgetrf") is None)
