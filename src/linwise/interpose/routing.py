"""Puts stand-ins in the place of NumPy's and SciPy's functions, and of the loop behind `@`.

They start empty. The planner is loaded by the first call that needs it, and nothing that goes
wrong with it reaches the program: the original serves.
"""

import functools
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from linwise.core import interlock, isolation
from linwise.core.errors import LinwiseError, one_line
from linwise.core.interruptions import unless_interrupted
from linwise.interpose import targets
from linwise.interpose.targets import Function, Target

if TYPE_CHECKING:
    from linwise._native import Dispatcher
    from linwise.planning.decider import Decider


class _Lazy:
    """A function that is made by its first call. If it fails, the call returns `failure`."""

    def __init__(self, make: Callable[[], Function], failure: object) -> None:
        self._make, self._failure = make, failure
        self._function: Function | None = None

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            call = self._untraced if "torch._dynamo" in sys.modules else self._call
            return call(args, kwargs)
        except RecursionError:  # There may be no room to ask who raised it.
            return self._failure
        except unless_interrupted(Exception):
            return self._failure

    @functools.cached_property
    def _untraced(self) -> Function:
        """Inside a function that it has compiled, PyTorch would trace the planner too."""
        untraced: Function = sys.modules["torch"].compiler.disable(self._call)
        return untraced

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._function = self._function or self._made()
        return self._function(*args, **kwargs)

    def _made(self) -> Function:
        try:
            with isolation.Isolation():
                return interlock.undisturbed(self._make)
        except (RecursionError, MemoryError):
            raise  # The next call may have more room.
        except unless_interrupted(Exception) as error:
            targets.restore_all()
            cause = error if isinstance(error, LinwiseError) else one_line(error)
            isolation.say(f"nothing is routed: {cause}")
            raise


class Routing:
    """`start` needs NumPy and the native extension."""

    def __init__(self, find_decider: Callable[[], "Decider"], any_signs: bool) -> None:
        self._decider, self.any_signs = functools.cache(find_decider), any_signs
        self._products = _Lazy(self._product_server, failure=None)

    def start(self) -> None:
        targets.replace_all(self.stand_in)
        targets.extension().route_products(targets.matmul(), self.serve_product)

    def stand_in(
        self, target: Target, original: Function, fallback: Function | None = None
    ) -> Function | None:
        """None for a function that no op serves. `fallback` takes the calls that are not routed."""
        if not (target.is_op or target.is_derived):
            return None

        def make_miss() -> Function:
            from linwise.interpose.stand_in import miss_for

            return miss_for(target, original, dispatcher, self._decider(), self.any_signs)

        miss = _Lazy(make_miss, failure=NotImplemented).call
        dispatcher: Dispatcher = targets.extension().Dispatcher(miss, fallback or original)
        dispatcher.is_einsum = target.name == "einsum"
        return dispatcher

    def _product_server(self) -> Function:
        from linwise.interpose.products import ProductServer

        return isolation.carried_over(ProductServer(self._decider()).serve)

    def serve_product(self, *call: Any) -> Any:
        try:
            return self._products.call(*call)
        except Exception:
            # The loop can pass an interruption only to the main thread.
            if threading.current_thread() is threading.main_thread():
                raise
            return None
