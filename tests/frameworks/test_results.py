"""Every routed call of each framework's, against the same call without linwise."""

import functools

import numpy as np
import pytest
from framework_cases import Framework, calls_served, operands_for, routable
from support import record

import linwise
from linwise.core.effort import Effort


@pytest.fixture(params=["torch", "tensorflow", "jax"])
def framework(request):
    routable(request.param)
    if request.param == "jax":
        request.getfixturevalue("jax")
    return Framework(request.param)


def is_left_alone(framework, name, stack, dtype):
    """The calls for which docs/frameworks.md says so."""
    is_complex, package = np.dtype(dtype).kind == "c", framework.package
    if framework.cases[name].op == "matmul" and not stack:
        return package == "tensorflow" and dtype == "f"
    if package == "torch":
        return is_complex and "solve right" in name
    return is_complex and package == "tensorflow" and name.startswith("lu")


def assert_alike(routed, plain, name):
    for ours, theirs in zip(routed, plain, strict=True):
        forms = [(x.dtype, x.shape, x.strides) for x in (ours, theirs)]
        assert forms[0] == forms[1], name
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        share = 1e-3 if theirs.dtype.char in "fF" else 1e-9
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * largest, err_msg=name)


@pytest.mark.parametrize(
    ("stack", "n", "dtype"),
    [
        ((70,), 5, "d"),
        ((3, 30), 3, "D"),
        ((), 40, "d"),
        ((), 27, "D"),
        ((5,), 9, "f"),
        ((), 14, "F"),
    ],
)
def test_results_are_the_frameworks_own(framework, default_planner, stack, n, dtype):
    # In single precision rounding picks some signs.
    cases = {k: x for k, x in framework.cases.items() if dtype in "dD" or not x.has_signs}
    operands = {k: operands_for(x.operands, stack, n, dtype) for k, x in cases.items()}
    plain = {name: framework.run(case.call, operands[name]) for name, case in cases.items()}
    default_planner(backends=["cpp"])
    linwise.install()
    for name, case in cases.items():
        before = calls_served(case.op)
        assert_alike(framework.run(case.call, operands[name]), plain[name], name)
        is_served = calls_served(case.op) > before
        assert is_served != is_left_alone(framework, name, stack, dtype), name


def outcome(framework, case, operands):
    try:
        results = framework.run(case.call, operands)
        # TensorFlow leaves the other triangle of a failed factor unset.
        is_unset = case.op == "cholesky" and framework.package == "tensorflow"
        return [*map(np.tril, results)] if is_unset else results
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_bad_matrix_in_a_stack_has_the_frameworks_own_outcome(framework, default_planner, value):
    def spoilt(case):
        operands = operands_for(case.operands, (2, 20), 4, "d")
        for x in operands if case.operands[0] == "b" else operands[:1]:
            if x.ndim == 4:
                x[1, 7] = value
        return operands

    # MKL's own gelsy reads pivots that PyTorch has not set, and Eigen's SVD leaves its results so.
    unsteady = {"torch": "lstsq", "tensorflow": "svdvals"}.get(framework.package, "none")
    cases = {k: x for k, x in framework.cases.items() if x.op != unsteady or value == 0}
    plain = {name: outcome(framework, case, spoilt(case)) for name, case in cases.items()}
    default_planner(backends=["cpp"])
    linwise.install()
    for name, case in cases.items():
        routed = outcome(framework, case, spoilt(case))
        if type(plain[name]) is tuple:
            assert routed == plain[name], name
        else:
            assert_alike(routed, plain[name], name)


def test_by_default_only_what_gains_is_served(framework, default_planner):
    planner, case = default_planner(), framework.cases["cholesky"]
    linwise.install()
    for stack, n in [((), 3), ((), 12), ((900,), 4), ((), 150)]:
        framework.run(case.call, operands_for("p", stack, n, "d"))
    served = sorted(key.partition(".")[0] for key in planner.stats() if "chol" in key)
    assert served == ["cholesky(f64[1024,4,4]", "cholesky(f64[150,150]"]


def test_uninstall_gives_back_the_frameworks_bits(framework, default_planner):
    """The same function each time, so JAX has compiled it before."""
    default_planner()
    calls = [framework.cases[name].call for name in ("cholesky", next(iter(framework.cases)))]
    calls = [*map(framework.module.jit, calls)] if framework.package == "jax" else calls
    a = operands_for("p", (600,), 7, "d")

    def results():
        return [framework.run(calls[0], a)[0], framework.run(calls[1], a * 2)[0]]

    plain = results()
    with linwise.install():
        routed, again = results(), results()
    served = calls_served("cholesky"), calls_served("matmul")
    assert all(served) and not np.array_equal(routed[0], plain[0])
    np.testing.assert_array_equal(routed, again)
    np.testing.assert_array_equal(results(), plain)
    assert (calls_served("cholesky"), calls_served("matmul")) == served


def test_wisdom_overrules_the_prior(framework, default_planner):
    own = {"tensorflow": "tf_eager"}.get(framework.package, framework.package)
    planner, case = default_planner(), framework.cases["triangle"]
    run = functools.partial(framework.run, case.call)
    shapes = {((), 13): "cpp", ((), 200): own}
    with linwise.install(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("linwise.interpose.frameworks.server.is_gain_expected", lambda *_: True)
        for shape in shapes:
            run(operands_for("db", *shape, "d"))
    problems = [route.problem for _, route, _ in planner._decider.served()]
    decider = default_planner()._decider
    for problem, winner in zip(problems, shapes.values(), strict=True):
        tuning = decider.tuning_problem(problem)
        offers = {name: tuning.offer(name, Effort.MEASURE) for name in ("cpp", own)}
        entry = {
            next(iter(offer.candidates)): record(1 if name == winner else 2, offer.version)
            for name, offer in offers.items()
        }
        decider.view.learn(tuning.key, entry)
    linwise.install()
    for shape in shapes:
        run(operands_for("db", *shape, "d"))
    assert [*linwise.planner.stats()] == [str(problems[0])]
