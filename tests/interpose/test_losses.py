"""What keeps a routed program from losing."""

import time

import numpy as np
import pytest
import scipy.linalg
from support import python

import linwise
from linwise.core import blas
from linwise.executor import turnstile
from linwise.executor.route import Route
from linwise.executor.stand_in import stand_in
from linwise.interpose.routing import _Gate
from linwise.ops.numpy import translations
from linwise.planning import allowance

RANDOM = np.random.default_rng(0)
BRISK, SLOW = 0.002, 0.1


def turns(planner, monkeypatch, ours, theirs, size=101):
    """Who serves each of 12 calls, when each is held up for so long."""
    served = []

    def delayed(function, name, seconds):
        def call(*operands):
            served.append(name)
            time.sleep(seconds)
            return function(*operands)

        return call

    monkeypatch.setattr(Route, "runner_with", lambda route, options: delayed(route.run, "o", ours))
    original, gate = delayed(np.linalg.det, "T", theirs), _Gate(planner._decider, "numpy.linalg")
    det = stand_in(original, translations.det, gate, False, gate.turnstile)
    assert [det(-np.eye(size)) for _ in range(12)] == [(-1) ** size] * 12
    return "".join(served[1:])  # The first is the check of its form, on a tiny matrix.


def test_the_original_gets_one_turn_at_a_large_problem(default_planner, monkeypatch):
    assert turns(default_planner(effort=None), monkeypatch, BRISK, SLOW) == "oooToooooooo"


def test_an_original_that_is_faster_serves_but_for_a_rare_retry(default_planner, monkeypatch):
    assert turns(default_planner(effort=None), monkeypatch, SLOW, 0) == "oooTTTToTTTT"


@pytest.mark.parametrize(
    ("settings", "size"), [({"effort": None}, 5), ({"effort": "estimate"}, 101)]
)
def test_it_gets_none_if_small_or_at_another_effort(default_planner, monkeypatch, settings, size):
    assert turns(default_planner(**settings), monkeypatch, BRISK, 0, size) == "o" * 12


def test_a_large_svd_keeps_its_signs_from_call_to_call(default_planner):
    default_planner(effort=None)
    a = RANDOM.random((200, 200))
    with linwise.install(any_signs=True):
        first, *later = (np.linalg.svd(a).U for _ in range(5))
    assert all(np.array_equal(first, u) for u in later)


def test_a_product_that_suits_the_blas_starts_there(default_planner):
    planner = default_planner(effort=None)
    shapes = [((90, 90), (90, 90)), ((9000, 7), (7, 30)), ((20, 90, 90), (20, 90, 90))]
    with linwise.install():
        for left, right in shapes:
            assert (np.ones(left) @ np.ones(right) == left[-1]).all()
    assert [s["backend"] for s in planner.stats().values()] == ["numpy", "cpp", "cpp"]


@pytest.mark.parametrize("multiplies", [False, True])
def test_scipys_threads_are_left_asleep_while_numpys_spin(default_planner, multiplies):
    planner, square = default_planner(effort=None), RANDOM.random((90, 90))
    time.sleep(0.15)  # For the products of other tests to be forgotten.
    with linwise.install():
        for size in range(33, 133):
            _ = multiplies and square @ square
            scipy.linalg.solve_triangular(np.eye(size), np.ones(size))
    planned = sum(problem.startswith("solve") for problem in planner.stats())
    assert planned >= turnstile.FREE_PROBLEMS
    assert (planned > 90) == (multiplies and blas.thread_counter()() > 1)


def test_a_short_program_loads_neither_scipy_nor_plug_ins():
    source = """
        import sys, numpy as np, linwise
        linwise.install()
        for _ in range(20_000):
            np.linalg.inv(np.eye(40))
        print(len(linwise.planner.stats()), {"scipy", "importlib.metadata"} & set(sys.modules))
    """
    assert python(source).stdout == "1 set()\n"


def test_a_routed_product_is_put_on_trial_only_once_its_work_can_pay(default_planner, monkeypatch):
    planner, a = default_planner(effort=None), np.ones((300, 6, 6))

    def is_timed_against_numpy(calls):
        with linwise.install():
            for _ in range(calls):
                assert (a @ a)[-1, 0, 0] == 6
                if len(next(iter(planner._decider.routes.values())).timings) > 1:
                    return True
        return False

    assert not is_timed_against_numpy(2000)
    monkeypatch.setattr(allowance, "_SHARE_OF_ROUTED_WORK", 100)
    assert is_timed_against_numpy(200_000)
