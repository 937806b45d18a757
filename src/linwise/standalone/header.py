"""The header of a C plan: one declaration, and all that its caller needs to know."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from linwise.standalone.plan import MOST_MATRICES, Choice, Request
from linwise.tasks.base import Assume, Block, Task

OUT_OF_MEMORY, NULL_POINTER = MOST_MATRICES + 1, MOST_MATRICES + 2

_WIDTH = 96
_TYPES = {
    "float32": "float",
    "float64": "double",
    "complex64": "float _Complex",
    "complex128": "double _Complex",
    "int32": "int32_t",
    "int64": "int64_t",
}
_NAMES = {
    "matmul": "a b c",
    "solve_triangular": "a b x",
    "cholesky": "a factor",
    "cho_solve": "factor b x",
    "lu_factor": "a lu pivots",
    "lu_solve": "lu pivots b x",
    "solve": "a b x",
    "inv": "a inverse",
    "det": "a determinant",
    "slogdet": "a sign logarithm",
    "eigh": "a values vectors",
    "eigvalsh": "a values",
    "svd": "a u values vh",
    "svdvals": "a values",
    "lstsq": "a b x residues rank values",
    "pinv": "a inverse rank",
}
_QR_NAMES = {"factors": "a q r order", "triangle": "a r order", "raw": "a packed tau r order"}
_LU_NAMES = {"matrix": "a p l u", "indices": "a rows l u", "applied": "a pl u"}
_NOTES = {
    "rows": "row i of a is row rows[i] of l u, counting from 0",
    "pivots": "row i was exchanged with row pivots[i], counting from 0",
    "order": "the columns' order, counting from 0",
    "rank": "-1 after a failure",
    "vectors": "one in each column",
    "residues": "NaN without full rank",
}
_FAILURES = {
    "solve_triangular": "has a zero on its diagonal",
    "cholesky": "is not positive definite",
    "cho_solve": "is singular",
    "lu_solve": "is singular, has a pivot that is no row",
    "solve": "is singular",
    "inv": "is singular",
}
_ILL_CONDITIONED = "is so ill conditioned that its answer may be inaccurate"
_WARNINGS = {
    "solve": _ILL_CONDITIONED,
    "inv": _ILL_CONDITIONED,
    "lu_factor": "is singular: a pivot is zero, or lost in rounding error",
}


class Parameter(NamedTuple):
    name: str
    block: Block
    is_input: bool

    @property
    def pointer(self) -> str:
        return f"{'const ' * self.is_input}{_TYPES[self.block.dtype.name]} *"

    @property
    def is_complex(self) -> bool:
        return self.block.dtype.kind == "c"

    def __str__(self) -> str:
        return self.pointer + self.name


def parameters(task: Task) -> list[Parameter]:
    if task.name == "qr":
        names = _QR_NAMES[task.options["mode"]]
    else:
        names = _LU_NAMES[task.options["permutation"]] if task.name == "lu" else _NAMES[task.name]
    blocks = zip(names.split(), (*task.inputs, *task.results), strict=False)
    return [Parameter(name, x, i < len(task.inputs)) for i, (name, x) in enumerate(blocks)]


def declaration(name: str, task: Task) -> str:
    return f"int {name}({', '.join(map(str, parameters(task)))})"


def header(name: str, request: Request, choice: Choice) -> str:
    given = parameters(request.task)
    has_complex = any(parameter.is_complex for parameter in given)
    about = [
        str(request),
        "",
        f"Written by linwise, with the kernel {choice.candidate}. Link with -l{name}.",
        "",
        *_arrays(given),
        "",
        *_paragraph(
            "Arrays are dense and row-major. A result may overlap an input, which is then copied "
            "first, but not another result. Any number of threads may call at once. A processor "
            "that lacks the instructions it was tuned for runs a slower build of the same kernel."
        ),
        "",
        "It returns:",
        *_statuses(request),
    ]
    comment = "\n".join(f" * {line}".rstrip() for line in about).removeprefix(" *")
    return f"""\
/*{comment}
 */
#ifndef LINWISE_PLAN_{name}
#define LINWISE_PLAN_{name}

#include <stdint.h>

#define LINWISE_OUT_OF_MEMORY {OUT_OF_MEMORY}
#define LINWISE_NULL_POINTER {NULL_POINTER}

#ifdef __cplusplus
extern "C" {{
#endif

{"__extension__ " * has_complex}{declaration(name, request.task)};

#ifdef __cplusplus
}}
{_overload(name, given) if has_complex else ""}#endif

#endif
"""


def _paragraph(text: str, label: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=label, subsequent_indent=" " * len(label))


def _arrays(given: list[Parameter]) -> Iterable[str]:
    width = max(len(parameter.name) for parameter in given)
    for name, block, is_input in given:
        shape = "".join(f"[{side}]" for side in block.shape) or "one number"
        facts = [shape, *filter(None, [_NOTES.get(name)])]
        about = "; ".join(facts) if block.size else "empty, and may be NULL"
        yield f"  {name:{width}}  {'in ' if is_input else 'out'}  {about}"


def _statuses(request: Request) -> Iterable[str]:
    task = request.task
    cases = {"0": "Success."}
    is_definite = task.assume is Assume.POSITIVE
    causes = [*filter(None, [_FAILURES.get("cholesky" if is_definite else task.name)])]
    is_lenient = request.op.may_be_infinite
    causes.append(f"has no {'answer' if is_lenient else 'finite answer'}, as with NaN in the input")
    failure = " or ".join(causes)
    warning = _WARNINGS.get(task.name)
    if request.op.can_fail and task.stack:
        cases["k > 0"] = (
            f"Matrix k, counting from 1, is the first that {failure}. Such a matrix gets NaN "
            "for its numbers, and every other matrix has its answer."
        )
    elif request.op.can_fail:
        cases["1"] = f"The matrix {failure}. It gets NaN for its numbers."
    if warning and task.stack:
        cases["-k"] = f"Every matrix has an answer, but matrix k is the first that {warning}."
    elif warning:
        cases["-1"] = f"There is an answer, but the matrix {warning}."
    cases["LINWISE_OUT_OF_MEMORY"] = "The results are undefined."
    cases["LINWISE_NULL_POINTER"] = "Nothing was written."
    width = max(map(len, cases))
    for value, meaning in cases.items():
        yield from _paragraph(meaning, f"  {value:{width}}  ")


def _overload(name: str, given: list[Parameter]) -> str:
    """C++ lays `std::complex` out as C does `_Complex`."""

    def in_cpp(x: Parameter) -> str:
        real = _TYPES[x.block.dtype.name].removesuffix(" _Complex")
        return str(x).replace(f"{real} _Complex", f"std::complex<{real}>")

    casts = (f"reinterpret_cast<{x.pointer}>({x.name})" if x.is_complex else x.name for x in given)
    return f"""
extern "C++" {{
#include <complex>

__extension__ inline int {name}({", ".join(map(in_cpp, given))}) {{
  return ::{name}({", ".join(casts)});
}}
}}
"""
