"""Puts stand-ins in the place of NumPy's and SciPy's functions, and of the loop behind `@`."""

import functools
import os
import sys

from linwise.core import native, system
from linwise.core.problem import Problem
from linwise.core.references import matmul
from linwise.executor.route import Route
from linwise.interpose.products import ProductServer
from linwise.interpose.stand_in import stand_in
from linwise.interpose.targets import Target, replace_all
from linwise.ops.numpy.derived import Function, derived_from
from linwise.planning.decider import Decider

_reporting: set[tuple[int, Decider]] = set()  # The processes and deciders that report at exit.


def routed(decider: Decider, problem: Problem) -> Route:
    route = decider.routed.route(problem)
    is_miss = route.run is None and decider.settings.wisdom_only
    if is_miss and (reporter := (os.getpid(), decider)) not in _reporting:
        _reporting.add(reporter)
        system.at_exit(_report_misses)
    return route


def _report_misses() -> None:
    deciders = [decider for process, decider in _reporting if process == os.getpid()]
    _reporting.clear()
    if calls := sum(int(meter[0]) for decider in deciders for meter in decider.routed.misses):
        news = f"{calls:,} routed call{'s' * (calls > 1)} had no wisdom, and went to NumPy or SciPy"
        print(f"linwise: {news}", file=sys.stderr)


def route_all(decider: Decider, any_signs: bool) -> None:
    """Without the native extension there is nothing to gain, and nothing is replaced."""
    if native.load_failure:
        return
    route_for = functools.partial(routed, decider)

    def replace(target: Target, original: Function) -> Function | None:
        if target.module == "numpy.linalg" and target.name in ("cond", "matrix_rank"):
            return derived_from({})[target.name]
        always_has_signs = (target.module, target.name) == ("numpy.linalg", "eigh")
        if not target.translate or (always_has_signs and not any_signs):
            return None
        return stand_in(original, target.translate, route_for, any_signs)

    replace_all(replace)
    native.extension.route_products(matmul, ProductServer(decider, route_for).serve)
