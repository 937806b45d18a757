"""`@planner.tunable` and `@planner.function`."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from support import linwise, python, stored

from linwise import Planner, UsageError, WisdomMiss

X = np.arange(50.0)


def make_total(planner):
    @planner.tunable
    def total(x, scale=1.0):
        time.sleep(0.005)
        return x.sum() * scale

    @total.variant
    def right(x, scale=1.0):
        return np.add.reduce(x) * scale

    @total.variant
    def wrong(x, scale=1.0):
        return 0.0

    @total.variant
    def destructive(x, scale=1.0):
        result, x[:] = x.sum() * scale, 0
        return result

    return total


def test_variants_are_checked_timed_on_copies_and_remembered():
    planner = Planner(wisdom="w.json")
    total, x = make_total(planner), X.copy()
    assert total(x) == total(x, 1.0) == total(scale=0.5, x=x) * 2 == X.sum()
    assert (x == X).all()
    ((key, row),) = planner.stats().items()
    assert key.endswith("make_total.total(f64[50], f64[()])") and row["backend"] == "right"
    assert "disagrees" in planner.explain(total, x) and "different state" in planner.explain(key)
    assert "served by right (wisdom)" in linwise("explain", key, "--wisdom", "w.json").stdout

    planner.export_wisdom("out.json")
    again = make_total(Planner(wisdom="out.json", wisdom_only=True))
    assert again(x) == X.sum()
    with pytest.raises(WisdomMiss):
        again(x[:5])


def test_the_first_variants_error_is_the_callers_and_is_not_stored():
    planner = Planner(wisdom=":memory:")
    factor = planner.tunable(np.linalg.cholesky)
    with pytest.raises(np.linalg.LinAlgError):
        factor(-np.eye(2))
    assert (factor(np.eye(2)) == np.eye(2)).all()
    with pytest.raises(UsageError, match="name of its own"):
        factor.variant(np.linalg.cholesky)


def test_a_variant_that_is_defined_again_replaces_the_old_one():
    planner, scope = Planner(wisdom=":memory:"), {}

    @planner.tunable
    def doubled(x):
        time.sleep(0.005)
        return 2 * x

    for body, verdict in [("3 * x", "doubled"), ("x + x", "quick"), ("x + x + 1", "doubled")]:
        exec(f"def quick(x): return {body}", scope)
        doubled.variant(scope["quick"])
        assert doubled(1.0) == 2 and [x["candidate"] for x in planner.stats().values()] == [verdict]
    doubled.variant(lambda x: x * 2)
    with pytest.raises(UsageError, match="name of its own"):
        doubled.variant(lambda x: x + x)


def test_a_variant_is_timed_until_its_result_is_ready(jax):
    results = []

    @Planner(wisdom=":memory:").tunable
    def squared(a):
        assert all(result.is_ready() for result in results)
        results.append(a @ a)
        return {"square": results[-1]}

    squared(jax.numpy.ones((700, 700)))
    assert len(results) > 3


def test_the_device_is_part_of_a_variants_problem():
    torch = pytest.importorskip("torch")
    planner = Planner(wisdom=":memory:", effort="estimate")
    doubled = planner.tunable(lambda pair: 2 * pair[0])
    for device in ("cpu", "meta"):
        doubled([torch.ones(3, device=device)])
    assert [key.partition("(")[2] for key in planner.stats()] == [
        "(f32[3].torch,))",
        "(f32[3].torch,), _on='meta')",
    ]


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


def test_a_function_is_timed_in_three_modes_and_keeps_its_gradients(tf):
    planner, weight = Planner(wisdom="w.json"), tf.Variable(2.0, dtype=tf.float64)

    @planner.function
    def energy(x, power=2):
        return {"value": tf.reduce_sum((weight * x) ** power)}

    with tf.GradientTape() as tape:
        value = energy(tf.constant(X), power=3)["value"]
    np.testing.assert_allclose(tape.gradient(value, weight), 12 * (X**3).sum())
    (entry,) = stored("w.json").values()
    assert {name for name in entry if entry[name].seconds} == {"tf_eager", "tf_function", "tf_xla"}
    weight.assign(1)
    for function in (energy, tf.function(energy)):
        np.testing.assert_allclose(function(X)["value"], (X**2).sum())


def test_modes_that_disagree_or_do_not_compile_are_rejected(tf):
    planner = Planner()
    impure = planner.function(lambda x: x + float(tf.executing_eagerly()))
    assert impure(tf.zeros(())) == 0
    assert planner.explain(impure, tf.zeros(())).count("disagrees") == 1
    words = planner.function(lambda x: tf.strings.length(tf.strings.as_string(x)))
    assert words(tf.constant(123)) == 3
    assert "rejected: InvalidArgumentError" in planner.explain(words, tf.constant(1))


def test_a_graph_with_effects_runs_once_a_call(tf):
    planner, count = Planner(), tf.Variable(0)
    nested = tf.function(lambda: count.assign_add(1))
    step = planner.function(lambda x: x + nested())
    assert [int(step(tf.constant(10))) for _ in range(3)] == [11, 12, 13]
    noisy = planner.function(lambda x: x + tf.random.normal(()))
    assert noisy(0.0) != noisy(0.0)


def test_wisdom_follows_the_graph_across_processes_and_edits(tf):
    script = """
        import sys, numpy as np, tensorflow as tf, linwise
        for _ in range(int(sys.argv[1])):
            tf.function(lambda: tf.constant(1))()  # Moves TensorFlow's serial numbers on.
        for constant in map(float, sys.argv[2:]):
            planner, offset = linwise.Planner(), tf.Variable(1.0)
            @planner.function
            def f(x):
                return tf.cond(x[0] > 0, lambda: x * constant, lambda: x) + offset
            f(tf.ones(3))
            print(*(row["source"] for row in planner.stats().values()))
    """
    assert python(script, 0, 2).stdout.split() == ["measured"]
    assert python(script, 3, 2, 5).stdout.split() == ["wisdom", "measured"]


def test_ahead_of_time_joins_at_exhaustive_where_no_gradient_can_be_lost(tf):
    def chain(x, y, power):
        return tf.tanh(x) ** power + y, tf.reduce_sum(y)

    planner = Planner(wisdom="w.json", effort="exhaustive")
    tuned = planner.function(chain)
    tuned(X, 2 * X, 2)
    assert next(iter(stored("w.json").values()))["xla_aot"].seconds
    assert "it has no gradients" in planner.explain(tuned, tf.constant(X), X, 2)
    forced = Planner(wisdom="w.json", backends=["xla_aot"]).function(chain)
    np.testing.assert_allclose(forced(-X, X, 2)[0], np.tanh(X) ** 2 + X)


def test_closures_of_one_definition_run_their_own_code():
    planner = Planner(wisdom=":memory:")
    make = lambda k: planner.tunable(lambda x: x**k)
    square, cube = make(2), make(3)
    assert (square(X) == X**2).all() and (cube(X) == X**3).all()


def test_an_edited_function_is_a_miss_for_wisdom_only():
    source = """
        import pickle, time
        from linwise import planner
        @planner.tunable
        def scaled(x):
            time.sleep(0.002)
            return x * 2
        @scaled.variant
        def by_adding(x):
            return x + x
        assert pickle.loads(pickle.dumps(scaled)) is scaled
        print(scaled(1.0))
    """
    assert python(source).stdout.strip() == "2.0"
    edited = python(source.replace("x * 2", "x * 3"), check=False, LINWISE_WISDOM_ONLY="1")
    assert "WisdomMiss" in edited.stderr and "expired" in edited.stderr


def test_arguments_that_cannot_be_copied():
    first = Planner(wisdom=":memory:").tunable(lambda values, library: library.sum([*values]))
    assert first(X, np) == X.sum()
    with pytest.raises(UsageError, match=r"copies of the arguments.*generator"):
        first((x for x in X), np)


def test_tensorflow_closures_keep_their_own_tensors_and_assertions():
    tf, planner = pytest.importorskip("tensorflow"), Planner(wisdom=":memory:")

    def make(weight):
        @planner.function
        def scaled(x):
            tf.debugging.assert_positive(x)
            return x * weight

        return scaled

    double, triple, x = make(tf.Variable(2.0)), make(tf.Variable(3.0)), tf.ones(1)
    assert (double(x).numpy(), triple(x).numpy()) == ([2], [3])
    assert "drop the graph's assertions" in planner.explain(double, x)
    with pytest.raises(tf.errors.InvalidArgumentError):
        double(-x)


SCRIPT = """
import time
from linwise import planner

@planner.tunable
def f(x):
    time.sleep({})
    return x

@f.variant
def other(x):
    time.sleep({})
    return x

f(1.0)
print(*(f"{{row['candidate']}} {{row['source']}}" for row in planner.stats().values()))
"""


def run_script(path, *pauses, **environment):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(SCRIPT.format(*pauses))
    source = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
    return python(source, path, **environment).stdout.split()


def test_scripts_do_not_share_a_functions_wisdom_but_a_moved_one_keeps_it():
    assert run_script("one.py", 0, 0.002) == ["f", "measured"]
    assert run_script("two.py", 0.002, 0) == ["other", "measured"]
    assert run_script("three.py", 0, 0.002) == ["f", "measured"]
    assert run_script("deployed/one.py", 0, 0.002, LINWISE_WISDOM_ONLY="1") == ["f", "wisdom"]


def test_wisdom_filed_under_plain_main_still_serves():
    run_script("one.py", 0.002, 0, LINWISE_WISDOM="w.json")
    plain, count = re.subn(r"in_one_\w+\.", "", Path("w.json").read_text())
    Path("w.json").write_text(plain)
    served = run_script("one.py", 0.002, 0, LINWISE_WISDOM="w.json", LINWISE_WISDOM_ONLY="1")
    assert (count, served) == (1, ["other", "wisdom"])
