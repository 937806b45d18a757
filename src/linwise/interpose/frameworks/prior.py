"""Where our kernels are ahead of a framework's own, for want of wisdom.

`bench/framework_calls.py --forced` measures calls on both sides of each limit.
"""

from linwise.tasks.base import Task
from linwise.tasks.lstsq import is_ahead_of_gelsy

# Less work does not pay for a plan. PyTorch's own kernels take longest to get started.
_LEAST_SECONDS = {"torch": 2e-6, "tf": 8e-6, "jax": 2e-5}
# A framework takes a stack's matrices one by one, and each costs it this much.
_SECONDS_A_PRODUCT, _SECONDS_A_FACTORISATION = 5e-8, 2e-7
_SHORTEST_STACK, _LARGEST_SIDE = 8, 64  # Of products. Beyond these a BLAS is near the peak.


def is_gain_expected(kind: str, task: Task) -> bool:
    each = _SECONDS_A_PRODUCT if task.name == "matmul" else _SECONDS_A_FACTORISATION
    if task.rough_seconds + task.count * each <= _LEAST_SECONDS[kind]:
        return False
    if task.name == "lstsq":
        return is_ahead_of_gelsy(task.inputs[0].shape[-2:])
    return task.name != "matmul" or _is_ahead_on_product(kind, task)


def _is_ahead_on_product(kind: str, task: Task) -> bool:
    if kind == "tf" and task.dtype.char != "f":
        return True  # Only float32 has oneDNN. The rest is compiled for old processors.
    sides = task.inputs[0].rows, task.inputs[0].cols, task.inputs[1].cols
    if kind == "jax" and min(sides) == 1:
        return False  # XLA fuses these with their neighbours.
    return task.count >= _SHORTEST_STACK and max(sides) <= _LARGEST_SIDE
