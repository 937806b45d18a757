"""Tries a translation beside the installed original, before it serves.

Results must agree in values, dtypes, shapes and strides. For most ops tiny operands tell. Signs
follow from a library's method, which may change with the shape, so they are tried at that shape.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from linwise.core import size_classes
from linwise.core.caches import slots
from linwise.core.problem import Array, Operand, Shape
from linwise.interpose.frameworks.plans import Plan
from linwise.interpose.frameworks.translations import GateCall

_LARGEST_SMALL = 32  # Up to this, each shape has its own trial on a stack.
# Up to this a square matrix goes by its size class. No trial would tell for an oblong one's.
_LARGEST_SQUARE = 512
_SMALL_STACK, _MOST_WITH_OTHER_SIGNS = 64, 1  # Rounding decides the signs of up to 1 in 100.

_outcomes = slots()


def agrees(
    call: GateCall, plan: Plan, text_for: Callable[[GateCall], str], any_signs: bool
) -> bool:
    """`text_for` translates a call by the plan's convention."""
    tries_signs = plan.has_signs and not any_signs
    shapes = _for_signs(call.operands[0].shape[-2:]) if tries_signs else _tiny(call.operands)
    if not shapes:
        return False
    layouts = [(x.dtype.kind, x.layout == "C") for x in call.operands]
    key: Hashable = (call.name, call.flags, plan.convention, any_signs, *shapes, *layouts)
    if not (slot := _outcomes(key)):
        operands = tuple(map(_sample, shapes, call.operands, [tries_signs] * len(shapes)))
        if tries_signs and shapes[0][-1] > _LARGEST_SMALL:
            _make_banded(operands[0][0])
        ours = call.compute(
            operands, text_for(call._replace(operands=tuple(map(Operand.of, operands))))
        )
        theirs = call.compute(operands, None)
        has_values = tries_signs or not plan.has_signs
        slot.append(_have_one_form(ours, theirs) and (not has_values or _are_close(ours, theirs)))
    return bool(slot[0])


def _tiny(operands: Sequence[Operand]) -> list[Shape]:
    """Sizes keep their order, and those that are equal stay so."""
    sizes = sorted({size for x in operands for size in x.shape} | {1})
    return [tuple(sizes.index(size) + 1 for size in x.shape) for x in operands]


def _for_signs(sides: Shape) -> list[Shape]:
    if max(sides) <= _LARGEST_SMALL:
        return [(_SMALL_STACK, *sides)]
    if sides[0] == sides[1] <= _LARGEST_SQUARE:
        return [(2, *size_classes.largest_of_class(sides[:1]) * 2)]
    return []


def _sample(shape: Shape, like: Operand, is_random: bool) -> Array:
    """In double precision. A dominant diagonal suits every factorisation."""
    if like.dtype.kind == "i":
        return np.full(shape, shape[-1], like.dtype)  # Pivots.
    random = np.random.default_rng(0)
    sample = random.uniform(-1, 1, shape)
    if like.dtype.kind == "c":
        sample = sample + 1j * random.uniform(-1, 1, shape)
    if len(shape) < 2:
        return sample
    if not is_random:
        sample = np.where(np.eye(shape[-2], shape[-1]), sample.real + 2 * max(shape), sample)
    return sample if like.layout == "C" else np.ascontiguousarray(sample.mT).mT


def _make_banded(a: Array) -> None:
    """Its vectors fade so fast that the tolerance of deflation decides several of their signs."""
    a[...] = np.diag(np.arange(1.0, len(a) + 1)) + np.triu(np.tril(a, 1), -1) / 2


def _have_one_form(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    def form(x: Array) -> object:
        return x.dtype, x.shape, x.size and x.strides

    return bool(ours) and [*map(form, ours)] == [*map(form, theirs)]


def _are_close(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    pairs = [(x, y) for x, y in zip(ours, theirs, strict=True) if x.size]
    is_close = [np.isclose(x, y, rtol=1e-7, atol=1e-7) for x, y in pairs]
    if any(x.shape[:1] != (_SMALL_STACK,) for x in is_close):
        return all(x.all() for x in is_close)
    members = np.all([x.reshape(_SMALL_STACK, -1).all(1) for x in is_close], axis=0)
    return bool(np.count_nonzero(~members) <= _MOST_WITH_OTHER_SIGNS)
