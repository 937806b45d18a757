"""Names TensorFlow's classes of kernel for src/native/frameworks/tensorflow_gate.cpp."""

from collections.abc import Iterator
from typing import Any

from linwise.core import symbols

# The rest is in the Itanium ABI's spelling, where S2_ and S4_ repeat a complex type.
_TYPES = "f", "d", "St7complexIfE", "St7complexIdE"
_CPU = "N5Eigen16ThreadPoolDeviceE"
# They share one `Compute`. Each has its op's boolean attributes.
_FOR_EACH_MATRIX = {
    "CholeskyOp": "",
    "MatrixSolveOp": "adjoint",
    "MatrixInverseOp": "adjoint",
    "DeterminantOp": "",
    "LogDeterminantOp": "",
    "QrOp": "full_matrices",
    "SelfAdjointEigV2Op": "compute_v",
    "SvdOp": "compute_uv full_matrices",
}


def attach(extension: Any) -> None:
    address_of = symbols.of_tensorflow()
    # Only builds with oneDNN have this one.
    stacked = _spelt("BatchMatMulMkl", f"{_CPU}fffLb1E")
    optional = [_line("BatchMatMul", stacked, stacked, "adj_x adj_y")]
    lines = [*_classes(), *(line for line in optional if address_of(line.split()[1]))]
    extension.gate_tensorflow(address_of, "\n".join(lines))


def _classes() -> Iterator[str]:
    for scalar in _TYPES:
        is_real = len(scalar) == 1
        twice, thrice = (scalar * 2, scalar * 3) if is_real else (f"{scalar}S2_", f"{scalar}S4_S4_")
        for name, flags in _FOR_EACH_MATRIX.items():
            base = _spelt("LinearAlgebraOp", twice)
            yield _line(name.removesuffix("Op"), _spelt(name, scalar), base, flags)
        for name, index in {"Lu32": "i", "Lu64": "l"}.items():
            own = _spelt("LuOp", scalar + index)
            yield _line(name, own, own, "")
        name = "MatrixTriangularSolve"
        own, base = (_spelt(f"{x}{name}Op", _CPU + scalar) for x in ("", "Base"))
        yield _line(name, own, base, "lower adjoint")
        stacked, base = (_spelt(x, _CPU + thrice) for x in ("BatchMatMulV2Op", "BaseBatchMatMulOp"))
        yield _line("BatchMatMul", stacked, base, "adj_x adj_y")
        lone = _spelt("BatchMatMulOp", f"{_CPU}{thrice}Lb1E")
        yield _line("MatMul", lone, base, "transpose_a transpose_b")


def _spelt(template: str, arguments: str) -> str:
    return f"10tensorflow{len(template)}{template}I{arguments}E"


def _line(name: str, own: str, base: str, flags: str) -> str:
    """Takes the class, the one that defines its `Compute`, and its attributes."""
    return f"{name} _ZTVN{own}E _ZN{base}7ComputeEPNS_15OpKernelContextE {flags}"
