"""Where our kernels are ahead of a framework's own, for want of wisdom.

`bench/framework_calls.py --forced` measures calls on both sides of each limit.
"""

from linwise.tasks.base import Task

# Less work does not pay for a plan. PyTorch's own kernels take longest to get started.
_LEAST_SECONDS = {"torch": 2e-6, "tf": 8e-6, "jax": 2e-5}
_SECONDS_FOR_EACH_FACTORISATION = 2e-7  # A framework gives a stack's to LAPACK or Eigen one by one.
_SHORTEST_STACK, _LARGEST_SIDE = 8, 64  # Of products. Beyond these a BLAS is near the peak.


def is_gain_expected(kind: str, task: Task) -> bool:
    if task.name != "matmul":
        seconds = task.rough_seconds + task.count * _SECONDS_FOR_EACH_FACTORISATION
        return seconds > _LEAST_SECONDS[kind]
    if task.rough_seconds <= _LEAST_SECONDS[kind]:
        return False
    if kind == "tf" and task.dtype.char != "f":
        return True  # Only float32 has oneDNN. The rest is compiled for the oldest processors.
    sides = task.inputs[0].rows, task.inputs[0].cols, task.inputs[1].cols
    if kind == "jax" and min(sides) == 1:
        return False  # XLA fuses these with their neighbours.
    return task.count >= _SHORTEST_STACK and max(sides) <= _LARGEST_SIDE
