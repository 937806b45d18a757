"""Describes a call for a report, and says why it would not be routed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linwise.core import native
from linwise.core.errors import Unplanned
from linwise.core.problem import Array, Operand
from linwise.interpose.conformance import Conformance
from linwise.interpose.products import operands_of, problem_of
from linwise.interpose.tally import Line
from linwise.interpose.targets import Function, Target
from linwise.ops.translation import FreeSigns, translated

_NO_OP = "linwise has no op for it"
_OUT_OF_REACH = "it does not go through the loop of `@`"


class CallLines:
    def __init__(self, any_signs: bool) -> None:
        self._any_signs, self._conformances = any_signs, dict[Target, Conformance]()

    def of_call(
        self, target: Target, original: Function, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Line:
        reason = _OUT_OF_REACH if target.module == "numpy" else _NO_OP
        try:
            if translate := target.translator():
                translation, problem, _ = translated(translate, args, kwargs, self._any_signs)
                if target.name == "einsum" and not native.extension.is_worth_planning(*args):
                    return Line(str(problem), reason="too small to gain")
                new = Conformance(original, translate)
                self._conformances.setdefault(target, new).conformed(translation, args, kwargs)
                return Line(str(problem), problem)
        except FreeSigns as signs:
            return Line(str(signs.problem), signs.problem, str(signs))
        except Unplanned as error:
            reason = str(error)
        shown = [
            repr(Operand.of(x)) for x in (*args, *kwargs.values()) if isinstance(x, np.ndarray)
        ]
        if target.name == "einsum" and args and isinstance(args[0], str):
            shown.insert(0, repr(args[0]))
        text = f"{target.module}.{target.name}({', '.join(shown)})"
        return Line(text, reason=None if target.is_derived else reason)

    def of_product(self, a: Array, b: Array, product: Array) -> Line:
        problem = problem_of(*operands_of(a, b))
        if a.dtype.char not in "fdFD":
            return Line(str(problem), reason=f"{a.dtype} products go to NumPy")
        reason = native.extension.why_not_routed(a, b, product)
        return Line(str(problem), None if reason else problem, reason)
