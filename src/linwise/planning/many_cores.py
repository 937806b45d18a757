"""Where a library's threads may well outdo ours, for want of wisdom. See `bench/cores.py`."""

from linwise.tasks.base import Task

_FEWEST_THREADS, _MOST_MEASURED = 8, 16
# Each strip of these waits for the one before, which holds ours back on a large matrix.
_BY_STRIPS = "cholesky", "lu", "lu_factor", "solve", "det", "slogdet"
_LEAST_ROWS_BY_STRIPS, _LEAST_ROWS_UNMEASURED = 1500, 700


def may_trail_library(task: Task, threads: int) -> bool:
    side = min(task.inputs[0].rows, task.inputs[0].cols)
    # A library takes a stack's matrices one by one, and gains little on a solve with few columns.
    if threads < _FEWEST_THREADS or 2 * task.count >= threads or 4 * task.flops < side**3:
        return False
    if threads > _MOST_MEASURED:
        return side >= _LEAST_ROWS_UNMEASURED
    return task.name in _BY_STRIPS and side >= _LEAST_ROWS_BY_STRIPS
