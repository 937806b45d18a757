"""Puts stand-ins in the place of NumPy's and SciPy's functions, and of the loop behind `@`.

They start empty. The planner is loaded by the first call that needs it, and nothing that goes
wrong with it reaches the program: the original serves.
"""

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from linwise.core import isolation
from linwise.interpose import targets
from linwise.interpose.frameworks import gate
from linwise.interpose.lazy import Lazy
from linwise.interpose.targets import Function, Target

if TYPE_CHECKING:
    from linwise._native import Dispatcher
    from linwise.planning.decider import Decider


class Routing:
    """`start` needs NumPy and the native extension."""

    def __init__(self, find_decider: Callable[[], "Decider"], any_signs: bool) -> None:
        self.decider, self.any_signs = functools.cache(find_decider), any_signs
        self._products = Lazy(self._product_server, failure=None)

    def start(self) -> None:
        targets.replace_all(self.stand_in)
        targets.extension().route_products(targets.matmul(), self.serve_product)
        gate.start(gate.Mode.ROUTE, self.decider, self.any_signs)

    def stand_in(
        self, target: Target, original: Function, fallback: Function | None = None
    ) -> Function | None:
        """None for a function that no op serves. `fallback` takes the calls that are not routed."""
        if not (target.is_op or target.is_derived):
            return None

        def make_miss() -> Function:
            from linwise.interpose.stand_in import miss_for

            return miss_for(target, original, dispatcher, self.decider(), self.any_signs)

        miss = Lazy(make_miss, failure=NotImplemented).call
        dispatcher: Dispatcher = targets.extension().Dispatcher(miss, fallback or original)
        dispatcher.is_einsum = target.name == "einsum"
        return dispatcher

    def _product_server(self) -> Function:
        from linwise.interpose.products import ProductServer

        return isolation.carried_over(ProductServer(self.decider()).serve)

    def serve_product(self, *call: Any) -> Any:
        try:
            return self._products.call(*call)
        except Exception:
            # The loop can pass an interruption only to the main thread.
            if threading.current_thread() is threading.main_thread():
                raise
            return None
