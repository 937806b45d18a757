"""Families of problems with targets of their own: python bench/kernels.py [FAMILY...]

The method is that of sample.py.
"""

import argparse
import functools
import statistics

import numpy as np
from limits import bandwidth
from sample import measure
from sample_rows import OPS, Row, peers_of
from timing import against, keep_calling, publish, race, race_the_fastest, table

from linwise import Planner
from linwise.planning.explanation import duration

STACK_ELEMENTS = 100_000


def _row(op, dtype, n, stacked=False):
    stack = STACK_ELEMENTS // n**2 * stacked
    return Row(op, dtype, n, n, n if op == "matmul" else 1, stack)


def _ratios(ops, dtypes, columns):
    """`columns` has a size, whether it is stacked, and a target. Ratios that miss it are bold."""

    def cell(op, n, stacked, target):
        ratios = [measure(_row(op, dtype, n, stacked), rounds=5)[1] for dtype in dtypes]
        print(op, n, stacked, ratios, flush=True)
        return " / ".join(f"{r:.1f}" if r >= target else f"**{r:.2f}**" for r in ratios)

    titles = [f"{'Stacks of ' * stacked}{n}, target {target}" for n, stacked, target in columns]
    rows = [[op, *(cell(op, *column) for column in columns)] for op in ops]
    return table([" / ".join(dtypes), *titles], rows)


def complex_ops():
    columns = [(n, True, 5) for n in (3, 8)] + [(n, False, 1.5) for n in (32, 130, 512)]
    return _ratios([op for op in OPS if op != "cho_factor"], ("c64", "c128"), columns)


def eigh():
    columns = [(n, True, 3) for n in (17, 32)] + [(n, False, 1.3) for n in (17, 60, 200, 512)]
    return _ratios(["eigh"], ("f32", "f64", "c64", "c128"), columns)


def _settled(op, *operands, **keywords):
    call = functools.partial(getattr(Planner(wisdom=":memory:"), op), *operands, **keywords)
    keep_calling(call, 0.2)
    return call


def stacked_products():
    def product(dtype, m, k, n, layouts="CC", shared=""):
        stack = STACK_ELEMENTS // max(m * k, k * n, m * n)
        return Row("matmul", dtype, m, k, n, stack, tuple(layouts), shared=shared)

    products = [
        *(product(dtype, n, n, n) for dtype in ("f32", "f64") for n in (3, 7, 13, 24, 32)),
        *(product(dtype, n, n, n) for dtype in ("c64", "c128") for n in (4, 11, 32)),
        *(product("f64", *shape) for shape in ((12, 6, 6), (5, 30, 9), (27, 2, 19), (20, 20, 1))),
        *(product("f64", n, n, n, layouts) for n in (3, 10, 24) for layouts in ("FC", "CF")),
        *(product(dtype, 6, 14, 10, shared=x) for dtype in ("f64", "c64") for x in "ab"),
    ]
    rows = []
    for row in products:
        operands = row.operands()
        numpys = {"NumPy": functools.partial(np.matmul, *operands)}
        ours, _, theirs = race_the_fastest(_settled("matmul", *operands), numpys, row)
        nbytes = sum(x.nbytes for x in (*operands, np.matmul(*operands)))
        ratio, share = theirs / ours, nbytes / ours / bandwidth(nbytes)
        verdict = against("3 or 80%", ratio >= 3 or share >= 0.8)
        rows.append([row, duration(ours), f"{ratio:.1f}", f"{share:.0%}", verdict])
    return table(["Problem", "linwise", "Over NumPy", "Of bandwidth", "Target"], rows)


def small_products():
    shapes = [
        (2, 2, 2),
        (5, 3, 7),
        (16, 16, 16),
        (30, 30, 1),
        (1, 25, 25),
        (32, 32, 32),
        (60, 45, 50),
    ]
    layouts = [("C", "C"), ("C", "F"), ("sliced", "sliced"), ("stepped", "stepped")]
    ratios = {
        row: measure(row, rounds=9)[1]
        for dtype in ("f32", "f64", "c128")
        for row in (Row("matmul", dtype, *shape, 0, pair) for shape in shapes for pair in layouts)
    }
    worst = min(ratios, key=ratios.get)
    return (
        f"{len(ratios)} single products, from 2×2 to 60×50: geometric mean "
        f"{statistics.geometric_mean(ratios.values()):.1f}, and least {ratios[worst]:.2f} "
        f"({worst}), for a target of {against(0.95, ratios[worst] >= 0.95)}."
    )


def own_transpose():
    rows = []
    for dtype, m, k in (
        ("f64", 200, 900),
        ("f32", 700, 700),
        ("f64", 1500, 400),
        ("c128", 400, 400),
    ):
        a, b = Row("matmul", dtype, m, k, m, 0, ("C", "F")).operands()
        general = _settled("matmul", a, b)
        calls = {"general": general, "ours": functools.partial(general.func, a, a.T)}
        times = race(calls | {"NumPy": lambda a=a: a @ a.T}, rounds=9)
        ours = times["ours"]
        shares = f"{ours / times['general']:.2f}", f"{times['NumPy'] / ours:.2f}"
        rows.append([f"{dtype} {m}×{k}", duration(ours), *shares])
    return table(["`a @ a.T`", "linwise", "Of the time of `a @ b.T`", "Over NumPy"], rows)


def large_factorisations():
    n, rows = 2048, []
    a, b = _row("matmul", "f64", n).operands()
    products = {"ours": _settled("matmul", a, b)} | peers_of(_row("matmul", "f64", n), (a, b))
    for op, flops in (("lu_factor", 2 / 3), ("inv", 2), ("cholesky", 1 / 3)):
        row = _row(op, "f64", n)
        call = _settled(op, *row.operands(), **row.keywords)
        keep_calling(call, 3)
        times = race(products | {op: call}, rounds=15)
        seconds, rate = times.pop(op), 2 * n**3 / min(times.values())
        share = flops * n**3 / seconds / rate
        verdict = against("80%", share >= 0.8)
        rows.append(
            [f"{op} {n}", duration(seconds), f"{rate / 1e9:.0f} GFLOP/s", f"{share:.0%}", verdict]
        )
    return table(["Problem", "linwise", "The fastest product", "Of its rate", "Target"], rows)


def main():
    parts = [
        complex_ops,
        eigh,
        stacked_products,
        small_products,
        own_transpose,
        large_factorisations,
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="*", help=", ".join(part.__name__ for part in parts))
    wanted = parser.parse_args().family
    publish("kernels", *(part() for part in parts if not wanted or part.__name__ in wanted))


if __name__ == "__main__":
    main()
