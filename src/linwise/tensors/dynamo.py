"""What TorchDynamo traces for a call of an op. Importing this module imports it."""

from typing import Any

import torch

from linwise.core.errors import UsageError
from linwise.core.interruptions import unless_interrupted
from linwise.tensors.callees import callees

_NUMBERS = int, float  # PyTorch 2.6 cannot trace `int | float`.


def _has_tensor(values: tuple[Any, ...]) -> bool:
    return any(_has_tensor(x) if type(x) is tuple else isinstance(x, torch.Tensor) for x in values)


def _call(token: str, /, *args: Any, **kwargs: Any) -> Any:
    return callees[token].miss(*args, **kwargs)


_as_one_step = torch.compiler.allow_in_graph(_call)
_between_graphs = torch.compiler.disable(lambda *args, **kwargs: _call(*args, **kwargs))


def _constant(value: Any) -> Any:
    """Dynamo makes a variable of a number that has changed, but a flag must be known. So must a
    key, and PyTorch 2.6 cannot trace `guard_scalar`.
    """
    return next(iter({value: None})) if isinstance(value, _NUMBERS) else value


def _outlined(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return [value.ndim, value.dtype]
    if type(value) is tuple:
        return tuple([_outlined(item) for item in value])
    return value if value is None or isinstance(value, (*_NUMBERS, str)) else [2, torch.float64]


def _filled_in(outline: Any) -> Any:
    if type(outline) is list:
        return torch.empty([2] * outline[0], dtype=outline[1], device="meta")
    return tuple(map(_filled_in, outline)) if type(outline) is tuple else outline


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _needs_scipy(token: str, args: Any, names: Any, values: Any) -> bool:
    try:
        _call(token, *_filled_in(args), **dict(zip(names, _filled_in(values), strict=True)))
    except unless_interrupted(Exception) as error:
        return type(error) is UsageError  # The real call will raise any other error itself.
    return False


def call(token: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    args = tuple([_constant(value) for value in args])
    kwargs = {name: _constant(value) for name, value in kwargs.items()}
    values = tuple(kwargs.values())
    if _has_tensor((*args, *values)) and not _needs_scipy(
        token, _outlined(args), tuple(kwargs), _outlined(values)
    ):
        return _as_one_step(token, *args, **kwargs)
    return _between_graphs(token, *args, **kwargs)
