"""Puts the gate in front of PyTorch's CPU kernels; see src/native/frameworks/torch_gate.cpp."""

import warnings
from typing import Any

import torch

from linwise.core import symbols


def attach(extension: Any) -> str | None:
    if torch.__version__ < "2.10":
        return "that needs PyTorch 2.10 or later"
    # The gate would pass over a kernel that the program or an extension has put in.
    names = [name for name in extension.torch_operators.split() if _is_built_in(name)]
    if not names:
        return "it does not say which kernels are its own"
    address_of = symbols.of_torch()
    _use_up_warning()
    extension.gate_torch(address_of, " ".join(names))
    return None


def _is_built_in(name: str) -> bool:
    return "/ATen/Register" in repr(torch.library.get_kernel(f"aten::{name}", "CPU"))


def _use_up_warning() -> None:
    """It warns of the first kernel that is replaced, and from C++ straight to standard error."""
    first, second = (torch.library.Library("linwise_gate", "FRAGMENT") for _ in range(2))
    first.define("nothing() -> ()")
    with warnings.catch_warnings(action="ignore"):
        for library in (first, second):
            library.impl("nothing", lambda: None, "CPU", allow_override=True)
