"""Where our kernels are ahead of a framework's own, for want of wisdom.

bench/frameworks.py measures the cases on both sides of each limit.
"""

from linwise.arrays.node import is_long_stack
from linwise.tasks.base import Task


def is_gain_expected(framework: str, task: Task) -> bool:
    return True
