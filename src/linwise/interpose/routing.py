"""Puts stand-ins in the place of NumPy's and SciPy's functions, and of the loop behind `@`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import native
from linwise.core.errors import LinwiseError, NoBackendError, WisdomMiss
from linwise.core.problem import Array, Problem
from linwise.core.references import matmul
from linwise.executor.route import Route
from linwise.executor.stand_in import stand_in
from linwise.executor.turnstile import FREE_PROBLEMS, Turnstile
from linwise.interpose.products import ProductServer
from linwise.interpose.targets import Target, replace_all
from linwise.ops.numpy.derived import Function, derived_from
from linwise.planning.decider import Decider

# Deployments rely on `wisdom_only` to raise for these, and to let every other call through.
_INSISTENT = {
    "scipy.linalg": (
        *("solve_triangular", "cholesky", "cho_factor", "cho_solve", "lu_factor", "lu_solve"),
        *("solve", "inv", "det"),
    ),
    "numpy.linalg": ("cholesky", "solve", "inv", "det", "slogdet"),
}


class _Gate:
    """One function's way to the planner."""

    def __init__(self, decider: Decider, module: str, is_insistent: bool = False) -> None:
        self._decider, self._module, self._is_insistent = decider, module, is_insistent
        self.turnstile = Turnstile(has_other_pool=module == "scipy.linalg")

    @property
    def refusals(self) -> Array:
        return self._decider.routes.refusals

    def route(self, problem: Problem, operands: Sequence[Any]) -> Route | None:
        decider, route = self._decider, None
        is_new = decider.current_route(problem) is None
        try:
            route = decider.route(problem, is_routed=True)
        except LinwiseError as error:
            if isinstance(error, WisdomMiss | NoBackendError) and self._insists(operands):
                raise
        is_deployed = route is not None and decider.settings.wisdom_only
        self.turnstile.charge(is_new, is_free=is_deployed or decider.is_observed)
        return route

    def refuse(self) -> None:
        self.turnstile.charge(is_new=False)

    def _insists(self, operands: Sequence[Any]) -> bool:
        # The run that made the wisdom may never have planned a later problem.
        if not self._is_insistent or self.turnstile.problems >= FREE_PROBLEMS:
            return False
        if any(type(operand) is not np.ndarray for operand in operands):
            return False
        is_single = self._module == "numpy.linalg" and operands[0].dtype.char not in "dD"
        return not is_single and not _is_called_by_library()


def _is_called_by_library() -> bool:
    """As by `matrix_power`. Above this are the gate, the stand-in's miss and the function."""
    caller = sys._getframe(4).f_back
    module = caller.f_globals.get("__name__", "") if caller else ""
    return bool(module.startswith(("numpy.", "scipy.linalg.", "linwise.ops.")))


def route_all(decider: Decider, any_signs: bool, insists: bool) -> None:
    """Without the native extension there is nothing to gain, and nothing is replaced."""
    if native.load_failure:
        return

    def replace(target: Target, original: Function) -> Function | None:
        if target.module == "numpy.linalg" and target.name in ("cond", "matrix_rank"):
            return derived_from({})[target.name]
        always_has_signs = (target.module, target.name) == ("numpy.linalg", "eigh")
        if not target.translate or (always_has_signs and not any_signs):
            return None
        is_insistent = insists and target.name in _INSISTENT[target.module]
        gate = _Gate(decider, target.module, is_insistent)
        return stand_in(original, target.translate, gate, any_signs, gate.turnstile)

    replace_all(replace)
    gate = _Gate(decider, "numpy")
    native.extension.route_products(matmul, ProductServer(gate).serve, gate.turnstile.counters)
