"""The name under which a user's own function is filed, and a fingerprint of its code."""

import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from linwise.core.code_swap import names_in
from linwise.core.interruptions import unless_interrupted

_Function: TypeAlias = Callable[..., Any]

# multiprocessing imports the script under the second name.
_SCRIPT_MODULES = ("__main__", "__mp_main__")


def dotted_name(function: _Function) -> str:
    name = f"{function.__module__}.{getattr(function, '__qualname__', type(function).__name__)}"
    return re.sub(r"[^\w.]", "", name.replace("<locals>.", "").replace("<lambda>", "anonymous"))


def filed_name(function: _Function) -> str:
    """Every script is `__main__`, so its functions also go by its file's name and their code.

    The folder is left out, since wisdom must follow a script to where it is deployed.
    """
    name = dotted_name(function)
    if function.__module__ not in _SCRIPT_MODULES:
        return name
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    stem = re.sub(r"\W", "_", Path(scope.get("__file__") or "").stem, flags=re.ASCII)
    digest = _digest("".join(map(fingerprint, _with_helpers(function))))
    return f"__main__.in_{stem}_{digest}.{name.partition('.')[2]}"


def fingerprint(function: _Function) -> str:
    try:
        text = inspect.getsource(function)
    except unless_interrupted(OSError, TypeError):
        code = getattr(function, "__code__", None)
        constants = code and [value for value in code.co_consts if not inspect.iscode(value)]
        text = repr(code and (code.co_code, code.co_names, constants))
    return _digest(text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _with_helpers(function: _Function) -> list[_Function]:
    """It, and the script's other functions that it names, directly or through them."""
    found = [inspect.unwrap(function)]
    for caller in found:
        for name in names_in(caller.__code__) if inspect.isfunction(caller) else ():
            helper = caller.__globals__.get(name)
            is_local = inspect.isfunction(helper) and helper.__module__ in _SCRIPT_MODULES
            if is_local and helper not in found:
                found.append(caller.__globals__[name])
    return found
