"""Where a profiled program's linear algebra went, and what routing could save."""

import functools
import statistics
import timeit
from collections import Counter
from pathlib import Path

from linwise.core import native
from linwise.core.errors import LinwiseError
from linwise.core.problem import Problem
from linwise.interpose.profiling import SEES_PRODUCTS, UNROUTED
from linwise.interpose.run_summary import Run
from linwise.interpose.tally import Count, Line
from linwise.interpose.totals import Totals, counted, total
from linwise.planning.decider import Decider
from linwise.planning.explanation import duration
from linwise.planning.settings import IN_MEMORY, Settings
from linwise.timing.op_problem import OpProblem

_MOST_TRIED = 20  # Only of the problems that any signs would route.
_WORTH_SAYING = 0.01  # As a share of the run.
_UNSEEN = {
    "tensorflow": "TensorFlow's `einsum`, and what it compiles by XLA",
    "torch": "PyTorch's products of two matrices",
    "jax": "JAX's products",
}


class ProfileReport:
    HEADERS = ("call", "calls", "time", "share", "routed", "from")

    def __init__(self, folder: Path, run: Run, is_of_cell: bool = False) -> None:
        self._run, self._totals, self._is_of_cell = run, Totals(folder), is_of_cell
        self._saw_products = (folder / SEES_PRODUCTS).exists()
        self._unrouted = {x.stem: x.read_text("utf-8") for x in folder.glob(f"*{UNROUTED}")}

    def workload(self) -> Counter[Problem]:
        """The calls of each problem that would be routed."""
        calls = Counter[Problem]()
        for line, count in self._totals.lines:
            if line.problem and not line.reason:
                calls[line.problem] += int(count.calls)
        return calls

    def rows(self) -> list[list[str]]:
        return [
            [
                *(line.text, f"{count.calls:,.0f}", duration(count.seconds)),
                *(f"{count.seconds / self._run.seconds:.1%}", line.reason or "", line.caller),
            ]
            for line, count in self._totals.rows(_status)
        ]

    def summary(self) -> list[str]:
        unrouted = [f"{name} is not routed: {why}." for name, why in sorted(self._unrouted.items())]
        parts = self._about_calls(), unrouted, self._about_signs(), self._run.about_stalls()
        return [*(sentence for part in parts for sentence in part), self._about_the_unseen()]

    def _about_calls(self) -> list[str]:
        run, totals, whole = self._run, self._totals, self._totals.whole
        if not whole.calls:
            return [
                f"No call was seen in {duration(run.seconds)}.",
                *filter(None, [native.load_failure]),
            ]
        problems = counted(len({line.text for line, _ in totals.lines}), "problem")
        first = (
            f"{counted(whole.calls, 'call')} on {problems} took {duration(whole.seconds)} of "
            f"{duration(run.seconds)} ({whole.seconds / run.seconds:.0%}), "
            f"not counting {duration(run.importing)} of imports."
        )
        if not run.importing:
            first = first.partition(", not counting")[0] + "."
        routed = total(count for line, count in totals.lines if _status(line) == "yes").seconds
        if totals.processes > 1:
            first += f" That is the sum over {totals.processes} processes."
        elif whole.seconds > run.seconds:
            first += " That is the sum over its threads."
        if not routed:
            return [first, "None of those is routed."]
        second = f"Those that are routed took {duration(routed)} ({routed / run.seconds:.0%})."
        return [first, f"{second} `linwise run --compare` times them both ways."]

    def _about_signs(self) -> list[str]:
        signed = [(x.problem, n) for x, n in self._totals.lines if x.problem and x.reason]
        if not signed:
            return []
        seconds = total(count for _, count in signed).seconds
        news = f"--any-signs would route another {duration(seconds)}"
        if seconds < _WORTH_SAYING * self._run.seconds:
            return [f"{news}."]
        decider = Decider(Settings.resolve(IN_MEMORY, "estimate", wisdom_only=False))
        tried = signed[:_MOST_TRIED]
        saved = sum(_saving(decider, problem, count) for problem, count in tried)
        saved *= seconds / total(count for _, count in tried).seconds
        share = f"about {saved / self._run.seconds:.0%} of the run"
        return [f"{news}, and save {share}, going by its time on samples."]

    def _about_the_unseen(self) -> str:
        is_loop_kept = bool(self._totals.lines) and not self._saw_products
        calls = ["`@`, whose loop cannot be replaced here"] * is_loop_kept
        calls += ["`np.dot`", "child processes"] * self._is_of_cell
        calls += ["the method `ndarray.dot`", "`np.matvec`, `vecmat` and `vecdot`"]
        for name in self._run.frameworks:
            is_seen = name in _UNSEEN and name not in self._unrouted
            calls.append(_UNSEEN[name] if is_seen else f"whatever runs inside {name}")
        return (
            "The rest of the run may hold linear algebra that this profile cannot see: "
            f"{'; '.join(calls)}; and compiled code that calls a BLAS or LAPACK itself."
        )


def _status(line: Line) -> str:
    if line.problem and _is_kept(line.problem):
        return "only if tuned: NumPy's BLAS is near the peak"
    return f"no: {line.reason}" if line.reason else "yes"


@functools.cache
def _is_kept(problem: Problem) -> bool:
    is_product = problem.op == "matmul" and problem.kind == "numpy"
    return is_product and bool(OpProblem(problem, threads=1).incumbent)


def _saving(decider: Decider, problem: Problem, count: Count) -> float:
    try:
        route = decider.plan(problem)
        route.tuning.require_room()
    except LinwiseError:
        return 0
    run = route.run
    assert run
    sample, each = route.tuning.sample(), count.seconds / count.calls
    times = timeit.repeat(lambda: run(*sample), number=1, repeat=1 if each > 0.3 else 5)
    return max(count.seconds - count.calls * statistics.median(times), 0)
