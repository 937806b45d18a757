"""What was written against release 0.1.0 still runs."""

import pickle
from pathlib import Path

import numpy as np
import oracle
import pytest
from support import candidates, python

import linwise
from linwise import Planner
from linwise.ops import OPS

RELEASED_OPS = [
    "solve_triangular",
    "matmul",
    "cholesky",
    "cho_factor",
    "cho_solve",
    "lu_factor",
    "lu_solve",
    "solve",
    "inv",
    "det",
    "slogdet",
    "eigh",
]
TAKEN = {
    "einsum": ["matmul"],
    "primitives": RELEASED_OPS,
    "whole": ["cholesky", "cho_factor", "slogdet"],
}


@pytest.mark.parametrize("backend", TAKEN)
def test_a_released_plug_in_serves(plug_ins, backend):
    plug_ins(backend, module="released_backends")
    random, served = np.random.default_rng(0), []
    for name in [name for name in OPS if name in RELEASED_OPS]:
        for stack, flags in zip([(), (3,)], oracle.FLAGS[name] * 2, strict=False):
            args, kwargs, judge = oracle.example(name, flags, random, stack, 2, (*stack, 2, 2), "d")
            for function in candidates(backend, name, *args, **kwargs):
                assert all(judge(function(*args, **kwargs)) < 30 for _ in ("miss", "hit"))
                served += [name] * (function.reruns == 0)
    assert list(dict.fromkeys(served)) == TAKEN[backend]


def test_a_released_plug_in_is_tuned_in_a_worker(plug_ins):
    plug_ins("einsum", module="released_backends")
    plan = Planner(backends=["einsum"]).plan("matmul(f64[5,3,3], f64[5,3,3])")
    assert (plan.source, list(plan.timings)) == ("measured", ["einsum.plain"])


def test_a_plan_pickled_by_the_release_loads():
    script = """
        import pickle, sys
        plan = pickle.loads(open(sys.argv[1], "rb").read())
        print(plan([[4.0, 0], [0, 9]]).diagonal())
    """
    assert python(script, Path(__file__).with_name("plan-0.1.0.pickle")).stdout == "[2. 3.]\n"
    assert pickle.loads(b"clinwise.errors\nWisdomMiss\n.") is linwise.WisdomMiss
