"""Draws the plots and fills in the page."""

import io
from itertools import pairwise
from pathlib import Path

from linwise.backends import BUILT_IN
from linwise.core.errors import UsageError
from linwise.planning.explanation import duration
from linwise.report.series import Series, series_of
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile

try:
    import jinja2
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, StrMethodFormatter
except ImportError:
    raise UsageError('this needs the report extra: pip install ".[report]"') from None


def colour_of(backend: str) -> str:
    return f"C{list(BUILT_IN).index(backend) if backend in BUILT_IN else 9}"


def draw(axes: Axes, series: Series) -> None:
    """Each backend's speed against size, on a band in the colour of the winner."""
    for backend in series.backends:
        points = [point for point in series.points if backend in point.seconds]
        sizes, speeds = [p.size for p in points], [p.speed(backend) for p in points]
        axes.loglog(sizes, speeds, "o-", markersize=3, label=backend, color=colour_of(backend))
    reigns = series.reigns()
    changes = [(before[2] * after[1]) ** 0.5 for before, after in pairwise(reigns)]
    edges = [reigns[0][1] / 1.2, *changes, reigns[-1][2] * 1.2]
    for (backend, _, _), left, right in zip(reigns, edges, edges[1:], strict=False):
        axes.axvspan(left, right, color=colour_of(backend), alpha=0.1, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.set_xlim(edges[0], edges[-1])
    axes.set(xlabel="n", ylabel="GFLOP/s" if series.points[0].flops else "calls a second")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())


def _plot(series: Series) -> str:
    # Backends' names come from the file, and must not be read as mathematics.
    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure(figsize=(6.4, 3.4), layout="constrained")
        draw(figure.subplots(), series)
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Creator": None, "Date": None})
    return "<svg" + svg.getvalue().partition("<svg")[2]


def render(document: Document, here: Profile) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    profiles = sorted(document.profiles, key=lambda profile: profile != here)
    machines = [(profile, series_of(document, profile)) for profile in profiles]
    page = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template)
    return page.render(machines=machines, here=here, plot=_plot, duration=duration)
