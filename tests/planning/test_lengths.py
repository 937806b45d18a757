"""One route serves a class of lengths, with the answers that each length would get alone."""

from unittest import mock

import numpy as np
import oracle
import pytest
from support import LAYOUTS, write_wisdom

from linwise import Planner, UsageError, WisdomMiss
from linwise.backends import LIGHT
from linwise.core.effort import Effort
from linwise.executor.calls import Executor
from linwise.ops import OPS
from linwise.planning import size_class
from linwise.timing.op_problem import OpProblem

ANCHOR, LENGTHS = 40, [40, 20, 21, 33, 47, 64, 79, 80]


def planners_for(name, args, kwargs):
    """For each light candidate, a planner whose only wisdom is that one, at this one length."""
    problem, _ = OPS[name].problem_of(OPS[name].bound(args, kwargs))
    tuning = OpProblem(problem, Planner()._decider.profile.threads)
    for backend in LIGHT:
        for candidate in tuning.offer(backend, Effort.MEASURE).candidates:
            path = write_wisdom("w.json", {tuning.key: {candidate: 1e-6}})
            yield Planner(wisdom=path, wisdom_only=True)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("name", OPS)
def test_every_length_that_borrows_wisdom_is_right(name, dtype, monkeypatch):
    random, flags = np.random.default_rng(0), oracle.FLAGS[name][-1]
    lengths = [4 * k for k in LENGTHS] if name == "einsum" else LENGTHS  # It needs a long side.
    examples = [oracle.example(name, flags, random, (k,), 5, (k, 5, 2), dtype) for k in lengths]
    monkeypatch.setattr(OpProblem, "reference", lambda *_: pytest.fail("the kernel gave up"))
    for planner in planners_for(name, *examples[0][:2]):
        for args, kwargs, judge in examples * 2:
            assert judge(getattr(planner, name)(*args, **kwargs)) < 30
        assert [row["calls"] for row in planner.stats().values()] == [2] * len(LENGTHS)


def shared_matrix(random, k):
    return "solve", np.eye(4) + 0.1, random.random((k, 4, 2))


def shared_vector(random, k):
    return "solve", np.eye(4) + random.random((k, 4, 4)) / 9, np.ones(4)


def two_axes(random, k):
    return "matmul", random.random((k, 1, 3, 4)), random.random((6, 4, 2))


def tall_points(random, k):
    return "matmul", random.random((9 * k, 3)), np.eye(3) + 1


def gram_matrix(random, k):
    return "matmul", random.random((9 * k, 3)).T, random.random((9 * k, 3))


def many_columns(random, k):
    return "solve_triangular", np.eye(4) + 0.1, random.random((4, 9 * k))


def strided_stack(random, k):
    return "inv", LAYOUTS["strided"](np.eye(3) + random.random((k, 3, 3)) / 9)


def by_columns(random, k):
    return "inv", np.asfortranarray(np.eye(3) + random.random((k, 3, 3)) / 9)


SHAPES = [shared_matrix, shared_vector, two_axes, tall_points, gram_matrix, many_columns]


@pytest.mark.parametrize("make", [*SHAPES, strided_stack, by_columns])
def test_other_shapes_with_a_length(make):
    random = np.random.default_rng(0)
    name, *operands = make(random, ANCHOR)
    for planner in planners_for(name, operands, {}):
        for length in LENGTHS * 2:
            _, *operands = make(random, length)
            expected = oracle.reference(name)(*operands)
            np.testing.assert_allclose(getattr(planner, name)(*operands), expected, 1e-11, 1e-13)


def test_a_size_class_keeps_errors_statuses_and_out():
    planner, stack = Planner(wisdom=":memory:"), np.tile(np.eye(3) + 0.1, (60, 1, 1))
    bad = stack.copy()
    bad[29] = 0
    for k in (40, 40, 37, 55):
        assert np.isnan(planner.inv(bad[:k], errors="nan")).any(axis=(1, 2)).nonzero()[0] == 29
        with pytest.raises(np.linalg.LinAlgError, match="29"):
            planner.inv(bad[:k])
        out = np.zeros((k, 3, 3))
        assert planner.matmul(stack[:k], stack[:k], out=out) is out
        np.testing.assert_allclose(out, stack[:k] @ stack[:k])
        planner.matmul(stack[:k], stack[:k]), planner.solve(stack[:k], stack[:k])
        for function in (planner.matmul, planner.solve):
            with pytest.raises(ValueError, match=r"broadcast|shape"):
                function(stack[:k], stack[: k + 1])
        with pytest.raises(ValueError, match="broadcast"):
            planner.matmul(stack[:k], stack[:k], out=np.zeros((k - 1, 3, 3)))
        np.testing.assert_allclose(planner.matmul(stack[:k], stack[:1]), stack[:k] @ stack[0])


def test_wisdom_reaches_from_half_a_length_to_twice_it_and_a_plan_takes_only_its_own():
    stack = np.tile(np.eye(3), (81, 1, 1))
    planner = next(planners_for("inv", [stack[:ANCHOR]], {}))
    plan = planner.plan("inv", stack[:ANCHOR])
    plan(stack[:ANCHOR]), planner.inv(stack[:20]), planner.inv(stack[:80])
    for length in (19, 81):
        with pytest.raises(WisdomMiss):
            planner.inv(stack[:length])
    with pytest.raises(UsageError, match="this plan is for"):
        plan(stack[:41])


def test_thousands_of_lengths_take_few_routes():
    planner, stack = Planner(wisdom=":memory:"), np.tile(2 * np.eye(2), (3000, 1, 1))
    for length in np.random.default_rng(0).permutation(range(1, 3001)):
        assert planner.det(stack[:length]).sum() == 4 * length
    assert len(planner._decider.direct.routes) < 100


def test_each_length_goes_by_its_nearest_wisdom_and_few_look_for_it(monkeypatch):
    entries = {"inv(f64[600,2,2])": {"numpy.inv": 1}, "inv(f64[900,2,2])": {"scipy.getrf": 1}}
    planner = Planner(wisdom=write_wisdom("w.json", entries), wisdom_only=True)
    looks, stack = mock.Mock(wraps=size_class._nearest_known), np.tile(np.eye(2), (1000, 1, 1))
    monkeypatch.setattr(size_class, "_nearest_known", looks)
    for length in np.random.default_rng(0).permutation(range(500, 1000)):
        planner.inv(stack[:length])
    served = [planner.stats()[f"inv(f64[{k},2,2])"]["backend"] for k in (500, 734, 735, 999)]
    assert served == ["numpy", "numpy", "scipy", "scipy"] and looks.call_count < 200


def test_two_routes_in_one_class_do_not_keep_displacing_each_other(monkeypatch):
    entries = {f"inv(f64[{k},2,2])": {"cpp.lanes(threads=1)": 1} for k in (600, 900)}
    planner = Planner(wisdom=write_wisdom("w.json", entries), wisdom_only=True)
    stacks = [np.tile(np.eye(2), (k, 1, 1)) for k in (700, 760, 701, 761, 702, 762)]
    for stack in stacks * 2:
        planner.inv(stack)
    monkeypatch.setattr(Executor, "pose", lambda *_: pytest.fail("a call missed the table"))
    for stack in stacks:
        planner.inv(stack)
    assert [row["calls"] for row in planner.stats().values()] == [3] * 6
