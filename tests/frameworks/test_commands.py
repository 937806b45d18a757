"""`linwise run` and its options, on programs that import a framework before NumPy."""

import re
from pathlib import Path

import pytest
from framework_cases import routable
from support import linwise, python

FUNCTIONS = {
    "torch": "import torch\nfactor, tensor = torch.linalg.cholesky, torch.tensor",
    "tensorflow": "import tensorflow as tf\n"
    "factor, tensor = tf.function(tf.linalg.cholesky), tf.constant",
    "jax": "import jax.numpy as jnp\nfactor, tensor = jnp.linalg.cholesky, jnp.asarray",
}
CALLS = """
import numpy as np
a = tensor(np.tile(np.eye(4, dtype="f") + 1, (3000, 1, 1)))
print(sum(float(factor(a)[9, 3, 3]) for _ in range(50)), float(factor(a[0])[0, 0]))
"""


@pytest.fixture(params=FUNCTIONS)
def program(request, write):
    routable(request.param)
    return write(FUNCTIONS[request.param] + CALLS)


def row(report, start):
    (line,) = (x for x in report.splitlines() if x.startswith(start))
    return re.split(r"\s{2,}", line.strip())


def test_a_profile_sees_its_calls(program):
    report = linwise("run", "--profile", "--workload", "workload.txt", program).stderr
    stacked, tiny = row(report, "cholesky(f32[3000,4,4]."), row(report, "cholesky(f32[4,4].")
    assert (stacked[1], stacked[4], tiny[4]) == ("50", "yes", "no: too small to gain")
    assert "cholesky(f32[3000,4,4]." in Path("workload.txt").read_text()


def test_a_comparison_sees_its_calls(program):
    cells = row(linwise("run", "--compare", program).stderr, "cholesky(f32[3000,4,4].")
    assert cells[1] == "50" and (cells[5] == "none" or float(cells[5]) < 1e-5)


def test_its_calls_are_recorded_and_tuned(program, write):
    write(Path(program).read_text().replace("range(50)", "range(1500)"))
    news = linwise("run", "--tune", program, LINWISE_RECORD="workload.txt").stderr
    assert "tuned 1 of the 1 problems" in news
    assert re.search(r"cholesky\(f32\[3000,4,4\]\..*1,?500", Path("workload.txt").read_text())
    write(Path(program).read_text() + "import linwise\nprint(linwise.planner.stats())")
    assert "'source': 'wisdom'" in linwise("run", program).stdout


@pytest.mark.parametrize(
    ("package", "change", "reason"),
    [
        ("torch", "linwise.core.symbols.of_torch = lambda: lambda name: 0", "it lacks aoti_torch"),
        (
            "tensorflow",
            "hooks._FOR_EACH_MATRIX['GoneOp'] = ''",
            "it lacks _ZTVN10tensorflow6GoneOp",
        ),
        ("jax", "hooks_of_jax()", "it calls LAPACK in another way"),
    ],
)
def test_without_a_private_interface_it_runs_unrouted(write, package, change, reason):
    routable(package)
    breaking = f"""
import numpy, linwise.core.symbols, _linwise_hook
from linwise.interpose.frameworks import tensorflow_hooks as hooks

def hooks_of_jax():
    def change():
        import sys
        linalg = sys.modules["jax._src.lax.linalg"]
        rule = linalg._linalg_ffi_lowering
        linalg._linalg_ffi_lowering = lambda *args, **kwargs: rule(*args, **kwargs)
    _linwise_hook.ImportHook("jax._src.lax.linalg", after=change).watch()

{change}
"""
    done = linwise("run", "--profile", write(breaking + FUNCTIONS[package] + CALLS))
    assert float(done.stdout.split()[0]) == pytest.approx(50 * 1.25**0.5)
    assert f"{package} is not routed: {reason}" in done.stderr and "cholesky(" not in done.stderr


def test_install_as_a_first_line_waits_for_the_whole_framework():
    routable("torch")
    source = f"import linwise\nlinwise.install()\n{FUNCTIONS['torch']}{CALLS}"
    done = python(source + "print(linwise.planner.stats())")
    assert "'calls': 50, 'backend': 'cpp'" in done.stdout and not done.stderr


def test_tensorflows_threads_may_be_busy_at_the_exit():
    routable("tensorflow")
    source = """
import tensorflow as tf
def inverses(i):
    return tf.linalg.inv(tf.eye(tf.cast(3 + i % 900, tf.int32), batch_shape=[20]))[0, 0, 0]
numbers = iter(tf.data.Dataset.range(10**6).map(inverses, 2).prefetch(10**5))
print(float(next(numbers)))
"""
    assert linwise("run", "-c", source).stdout == "1.0\n"
