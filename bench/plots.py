"""Draws speed against size for each op and backend, from the planner's own timings."""

import importlib.util

from cases import OPS
from matplotlib.figure import Figure
from timing import RESULTS

from linwise import Planner
from linwise.report.page import draw
from linwise.report.series import series_of
from linwise.wisdom.document import Document

SIZES = (3, 10, 30, 100, 300, 1000)
STACK_SIZES = (2, 3, 5, 8, 13, 20, 32)
BACKENDS = ["cpp", "scipy", "numpy", "numba", "tf_eager", "tf_function", "tf_xla"]


def problem(op, n, stack=""):
    a, b = f"f64[{stack}{n},{n}]", f"f64[{stack}{n},1]"
    operands = {
        "matmul": f"{a}, {a}",
        "solve_triangular": f"{a}, {b}, lower=True",
        "solve": f"{a}, {b}",
        "cho_solve": f"({a}, True), {b}",
        "lu_solve": f"({a}, i32[{stack}{n}]), {b}",
    }
    return f"{op}({operands.get(op, a)})"


def save(name, panels, columns):
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4.2 * columns + 1, 3.1 * rows), layout="constrained")
    lines = {}
    for number, series in enumerate(panels, 1):
        draw(axes := figure.add_subplot(rows, columns, number), series)
        axes.set_title(series.title, fontsize=8)
        lines |= {line.get_label(): line for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    figure.savefig(RESULTS / name, dpi=90)
    print(f"wrote {RESULTS / name}")


def main():
    RESULTS.mkdir(exist_ok=True)
    (wisdom := RESULTS / "plots.json").unlink(missing_ok=True)
    backends = BACKENDS + ["torch"] * bool(importlib.util.find_spec("torch"))
    planner = Planner(wisdom=wisdom, effort="measure", backends=backends)
    problems = [problem(op, n) for op in OPS.split() for n in SIZES]
    for text in problems + [problem("solve", n, "1000,") for n in STACK_SIZES]:
        print(planner.plan(text), flush=True)
    planner.export_wisdom(wisdom)
    document = Document.read(wisdom)
    panels = series_of(document, document.profiles[0])
    save("speed.png", panels, columns=3)
    save(
        "headline.png", [p for p in panels if p.title.startswith(("solve_t", "solve(f64[1000"))], 2
    )


if __name__ == "__main__":
    main()
