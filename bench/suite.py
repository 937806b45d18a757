"""linwise against the fastest peer on each problem: python bench/suite.py [TEXT...]

With TEXT, only the rows whose name contains it. Wisdom is made afresh at `patient` effort among
the light backends, or with --all-backends among all that `patient` includes.
"""

import argparse
import functools
import statistics

from cases import CLIFFS, TARGETS, scipy_style_call
from limits import bandwidth, flop_rate
from peers import peers_of
from timing import against, close_race, publish, race, race_the_fastest, table

from linwise import Planner
from linwise.ops.reading import read_problem
from linwise.planning.explanation import duration
from linwise.timing.op_problem import OpProblem


def share_of_limit(case, tuning, seconds, peak):
    if case.n < 1024 or case.op == "eigh" or case.variant == "f32":
        return ""
    if case.op in ("solve_triangular", "cho_solve", "lu_solve") or case.columns > 1:
        distinct = 4 * case.n**2 * (1 if case.op in ("solve_triangular", "cho_solve") else 2)
        passes = 2 if case.op == "cho_solve" else 1
        return f"{passes * distinct / seconds / bandwidth(distinct):.0%} of bandwidth"
    return f"{tuning.task.flops / seconds / peak:.0%} of peak"


def regret(tuning, route, operands):
    """The pick's time over the best candidate's, timed again here rather than by the planner."""
    chosen = route.timings[route.candidate]
    rivals = [name for name, seconds in route.timings.items() if seconds < 1.5 * chosen][:4]
    runs = {name: tuning.build(tuning.candidate(name)) for name in {route.candidate, *rivals}}
    if len(runs) == 1:
        return 1.0
    calls = {name: functools.partial(run, *operands) for name, run in runs.items()}
    is_quiet = tuning.rough_seconds < 2e-6 or all(name.startswith("cpp") for name in runs)
    times = close_race(calls) if is_quiet else race(calls)
    return times[route.candidate] / min(times.values())


def measure(case, backends, peak):
    operands = case.operands()
    planner = Planner(wisdom=":memory:", effort="patient", backends=backends)
    ours = scipy_style_call(planner, case, operands)
    ours()
    (key,) = planner.stats()
    route = planner._decider.route(read_problem(key))
    tuning = OpProblem(route.problem, planner._decider.profile.threads)

    seconds, peer, peer_seconds = race_the_fastest(ours, peers_of(case, operands), case)
    ratio = peer_seconds / seconds
    verdict = "" if case.target is None else against(case.target, ratio >= case.target)
    row = [case, duration(seconds), route.candidate.partition("(")[0], peer, duration(peer_seconds)]
    row += [f"{ratio:.2f}", verdict, share_of_limit(case, tuning, seconds, peak)]
    return row, ratio, regret(tuning, route, operands)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*")
    parser.add_argument("--all-backends", action="store_true")
    arguments = parser.parse_args()
    backends = None if arguments.all_backends else ["cpp", "scipy", "numpy"]
    peak = flop_rate()
    headers = [
        "Problem",
        "linwise",
        "Winner",
        "Fastest peer",
        "Its time",
        "Ratio",
        "Target",
        "Share",
    ]
    report, regrets = [f"The peak here: {peak / 1e9:.0f} GFLOP/s."], {}
    for title, cases in (("Targets", TARGETS), ("Other sizes and layouts", CLIFFS)):
        rows, ratios = [], []
        for case in cases:
            if not arguments.text or any(text in str(case) for text in arguments.text):
                row, ratio, regrets[case] = measure(case, backends, peak)
                print(*row, f"regret {regrets[case]:.2f}", sep=" | ", flush=True)
                rows.append(row)
                ratios.append(ratio)
        if rows:
            mean = f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}."
            report += [f"### {title}", table(headers, rows), mean]
    poor = [f"{case} ({ratio:.2f})" for case, ratio in regrets.items() if ratio > 1.1]
    report.append(
        f"The pick was within 10% of the best candidate on {len(regrets) - len(poor)} of "
        f"{len(regrets)} problems. The others: {'; '.join(poor) or 'none'}."
    )
    publish("suite", *report)


if __name__ == "__main__":
    main()
