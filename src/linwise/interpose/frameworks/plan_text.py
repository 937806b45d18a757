"""Writes a plan, with a kernel for each op, as src/native/frameworks/plan.hpp reads it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from linwise.backends import kernels
from linwise.backends.base import NativeKernel
from linwise.core.errors import Unplanned
from linwise.core.problem import Problem
from linwise.interpose.frameworks.plans import Plan
from linwise.interpose.frameworks.values import DTYPES, Step, Unused, Value
from linwise.ops.base import CallOptions
from linwise.tasks.base import Task
from linwise.tasks.blocks import Block

KernelFor = Callable[[Problem, CallOptions], tuple[Task, NativeKernel] | None]


def text_of(plan: Plan, kernel_for: KernelFor, most_threads: int | None = None) -> str:
    return "\n".join(_lines(plan, kernel_for, most_threads))


def _lines(plan: Plan, kernel_for: KernelFor, most_threads: int | None) -> Iterator[str]:
    yield from (f"operand {x.core}" for x in plan.operands)
    given = {x.number: (i, x) for i, x in enumerate(plan.results) if isinstance(x, Value)}
    for step in plan.steps:
        places, made = zip(*(given.get(x.number, (-1, x)) for x in step.results), strict=True)
        # Whether the step should write each by columns, and then whether it does.
        orders = [x.by_columns != x.is_transposed for x in made]
        if not step.problem:
            description = _of_conversion(step, orders)
        elif found := kernel_for(step.problem, step.options):
            description, orders = _of_kernel(step, orders, *found, most_threads)
        else:
            raise Unplanned("linwise has no kernel for it")
        for place, x, order in zip(places, made, orders, strict=True):
            form = f"{DTYPES.index(x.dtype)} {order if place < 0 else x.by_columns:d}"
            yield f"array {form} {x.padded_rows} {place} {x.is_transposed:d}"
        uses = (f"{x.number} {x.is_transposed:d}" for x in (*step.inputs, *step.results))
        yield f"step {' '.join(uses)} : {description}"
    for place, result in enumerate(plan.results):
        if isinstance(result, Unused):
            sizes = " ".join(map(str, result.shape))
            yield f"unused {DTYPES.index(result.dtype)} {place} {sizes}"


def _of_conversion(step: Step, orders: Sequence[bool]) -> str:
    words: list[object] = [step.conversion, len(step.inputs), len(step.results)]
    all_orders = [False] * len(step.inputs) + [*orders]
    for x, order in zip((*step.inputs, *step.results), all_orders, strict=True):
        words += [*(*x.sides, -1, -1)[:2], int(order)]
    words += [word for option in step.kernel_options.items() for word in option]
    return " ".join(map(str, words))


def _of_kernel(
    step: Step, orders: Sequence[bool], task: Task, kernel: NativeKernel, most_threads: int | None
) -> tuple[str, list[bool]]:
    task.inputs = tuple(map(_fitted, task.inputs, step.inputs))
    task.results = tuple(map(_fitted, task.results, step.results))
    if task.takes_any_order:
        pairs = zip(task.results, orders, strict=True)
        task.results = tuple(replace(block, by_columns=order) for block, order in pairs)
    task.options = task.options | step.kernel_options
    tuning = dict(kernel.tuning)
    tuning["threads"] = min(tuning["threads"], most_threads or tuning["threads"])
    description = kernels.described(task, kernel._replace(tuning=tuple(tuning.items())))
    assert description  # No tolerance is infinite.
    return description, [block.by_columns for block in task.results]


def _fitted(block: Block, x: Value) -> Block:
    """A task has a column where the framework has a stack of vectors."""
    is_vector = x.core < block.has_rows + block.has_cols
    return replace(block, shape=x.shape, has_cols=block.has_cols and not is_vector)
