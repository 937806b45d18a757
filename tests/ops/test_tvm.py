"""The `tvm` backend. Each size is a compilation, so a few sizes are made to cover much."""

from pathlib import Path

import families
import numpy as np
import pytest
from support import LAYOUTS, candidates, installed_backends, python, write_wisdom

from linwise import NoBackendError, Planner
from linwise.backends.tvm.schedule import schedule_for
from linwise.core.effort import Effort
from linwise.ops.reading import read_problem
from linwise.timing.op_problem import OpProblem

pytestmark = pytest.mark.skipif("tvm" not in installed_backends(), reason="needs TVM")

KEY = "matmul(f64[900,13,7], f64[900,7,13])"


def assert_exact(a, b):
    functions = candidates("tvm", "matmul", a, b)
    assert functions
    for function in functions:
        assert np.array_equal(function(a, b), a @ b) and function.reruns == 0, function.candidate


@pytest.mark.parametrize("instruction_set", ["avx512", "avx2", "baseline", "neon"])
def test_blocks_hold_whole_tiles_that_fit_the_registers(instruction_set):
    for sizes in np.random.default_rng(0).integers(1, [[3], [40], [3000]] * 50, (150, 3)).tolist():
        s = schedule_for("float32", 4, instruction_set, *sizes)
        assert s.block_rows % s.tile_rows == s.block_cols % s.tile_cols == 0
        assert s.tile_rows * s.tile_cols <= 30 * s.lanes and s.block_depth <= 256


def test_a_large_product_with_every_kind_of_edge():
    random = np.random.default_rng(0)
    a, b = (families.integers(random, x, np.float32) for x in ((523, 601), (601, 277)))
    for layout in ("C", "F", "block", "read-only"):
        assert_exact(LAYOUTS[layout](a), LAYOUTS[layout](b))
    assert_exact(np.stack([a, -a]), b)


def test_stacks_in_any_layout_and_with_a_shared_operand():
    random = np.random.default_rng(1)
    a, b = (families.integers(random, (900, *x), np.float64) for x in ((13, 7), (7, 13)))
    for layout in LAYOUTS.values():
        for pair in ((a, b), (a[0], b), (a, b[0]), (a[:6, None], b[:30])):
            assert_exact(*map(layout, pair))


def test_symmetry_is_exact_and_only_an_overflow_goes_to_numpy():
    a = np.random.default_rng(2).standard_normal((900, 13, 7))
    for function in candidates("tvm", "matmul", a, a.mT):
        product = function(a, a.mT)
        assert np.array_equal(product, product.mT) and function.reruns == 0
        spoilt = a.copy()
        spoilt[700, 12] = 1e300
        with pytest.warns(RuntimeWarning, match="overflow"):
            assert np.isinf(function(spoilt, spoilt.mT)[700, 12, 12])
        assert function.redone == 1


def test_a_very_long_sum_of_vectors_keeps_its_digits():
    a, b = np.random.default_rng(3).random((2, 3_000_017), np.float32)
    (function,) = candidates("tvm", "matmul", a, b)
    result = function(a, b)
    assert type(result) is np.float32 and function.reruns == 0
    assert result == pytest.approx(a.astype(float) @ b, rel=2**-22)


def test_other_lengths_are_right_and_compile_nothing_new():
    entry = {"tvm.tiled(threads=1)": 1e-9, "numpy.matmul": 1e-3}
    write_wisdom("w.json", {KEY: entry, "matmul(f64[100,3], f64[3,3])": entry})
    planner, random = Planner(wisdom="w.json", wisdom_only=True), np.random.default_rng(4)
    for length in (100, 110, 90):
        for shapes in [((length, 3), (3, 3)), ((9 * length, 13, 7), (9 * length, 7, 13))]:
            a, b = (families.integers(random, shape, np.float64) for shape in shapes)
            assert np.array_equal(planner.matmul(a, b), a @ b)
    by_numpy = {key for key, facts in planner.stats().items() if facts["backend"] != "tvm"}
    assert by_numpy == {f"matmul(f64[{length},3], f64[3,3])" for length in (110, 90)}


def test_generated_code_is_never_given_other_sizes():
    tuning = OpProblem(read_problem("matmul(f64[100,3], f64[3,3])"), 1)
    run = tuning.build(tuning.candidate("tvm.tiled(threads=1)"))
    assert run(np.ones((100, 3)), np.eye(3)).all() and run(np.ones((90, 3)), np.eye(3)) is None


def test_it_takes_real_products_at_exhaustive_or_by_name(monkeypatch):
    tuning = OpProblem(read_problem(KEY), 2)
    assert "tvm" in tuning.backend_names(Effort.EXHAUSTIVE)
    assert "tvm" not in tuning.backend_names(Effort.PATIENT)
    with pytest.raises(NoBackendError, match="no complex types"):
        Planner(backends=["tvm"]).matmul(np.eye(2) * 1j, np.eye(2))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(NoBackendError, match=r"no C\+\+ compiler"):
        Planner(backends=["tvm"]).matmul(np.eye(2), np.eye(2))


def test_it_is_tuned_elsewhere_and_serves_from_its_cache_in_a_forked_child(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    script = f"""
        import os, signal, sys, numpy as np, linwise
        plan = linwise.Planner(wisdom="w.json", backends=["tvm"]).plan("{KEY}")
        a, b = np.ones((900, 13, 7)), np.ones((900, 7, 13))
        assert (plan(a, b) == 7).all()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if (plan(a, b) == 7).all() and plan.backend == "tvm" else 1)
        assert os.waitpid(child, 0)[1] == 0
        assert not {{"tvm", "tvm_ffi", "torch"}} & set(sys.modules)
        assert "libtvm" not in open("/proc/self/maps").read()
        print(plan.source)
    """
    assert python(script).stdout.split() == ["measured"]
    (library,) = Path("cache").rglob("*.so")
    made = library.stat().st_mtime_ns
    threaded = {"tvm.tiled(threads=2)": 1e-9, "tvm.tiled(threads=1)": 1e-3}
    write_wisdom("w.json", {KEY: threaded})
    assert python(script).stdout.split() == ["wisdom"] and library.stat().st_mtime_ns == made
    library.write_bytes(library.read_bytes()[:2000])
    assert python(script).stdout.split() == ["wisdom"] and library.stat().st_size > 2000
