"""The rules of choosing, on a fake clock and with the shipped constants."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import record, stored, write_wisdom

import linwise
from linwise import Planner
from linwise.core import system
from linwise.planning import budget, router
from linwise.timing.race import TIMINGS_A_TURN, Race
from linwise.timing.stopwatch import Stopwatch

A = np.random.default_rng(0).random((30, 30))
KEY = "matmul(f64[30,30], f64[30,30])"
NAMES = "prior", "rival", "third"


@pytest.fixture
def track(plug_ins, monkeypatch):
    plug_ins(*NAMES, module="paced_backends")
    import paced_backends

    monkeypatch.setattr(paced_backends, "track", track := paced_backends.Track())
    monkeypatch.setattr("linwise.planning.chooser.Clock", lambda: track)
    track.seconds.update(prior=2e-5, rival=1e-5, third=1e-4)
    return track


def process(**settings):
    """A planner as a new process would have it."""
    return Planner(**{"wisdom": "w.json", "backends": NAMES} | settings)


def serving(planner, a=A):
    planner.matmul(a, a)
    row = planner.stats()[f"matmul(f64[{len(a)},{len(a)}], f64[{len(a)},{len(a)}])"]
    return row["backend"], row["source"]


def use_up_the_budget(planner):
    planner._decider.budget.spend(budget.CAPACITY)


def keep_busy(planner, track, seconds=1):
    """The different results of that long a loop."""
    end, results = track.time + seconds, set()
    while track.time < end:
        results.add(planner.matmul(A, A).tobytes())
    return results


# Choose once.


def test_own_wisdom_comes_before_the_nearest_and_that_before_the_prior(track):
    write_wisdom("w.json", {KEY: {"third.only": 1}, KEY.replace("30", "32"): {"rival.only": 1}})
    planner = process(effort="estimate")
    assert [serving(planner, np.eye(n)) for n in (30, 33, 60)] == [
        ("third", "wisdom"),
        ("rival", "nearby"),
        ("prior", "estimate"),
    ]


@pytest.mark.parametrize("effort", ["estimate", "measure", "patient"])
def test_a_choice_outlasts_its_route_and_other_processes_wisdom(track, monkeypatch, effort):
    monkeypatch.setattr(router, "MOST_ROUTES", 2)
    planner = process(effort=effort, wisdom=write_wisdom("w.json", {}))
    first = planner.matmul(A, A)
    write_wisdom("w.json", {KEY: {"third.only": 1e-9}})
    for n in range(2, 6):
        serving(planner, np.eye(n))
    assert KEY not in planner.stats()
    for a in (A, A.tolist(), A):
        np.testing.assert_array_equal(planner.matmul(a, A), first)


@pytest.mark.parametrize("act", ["plan", "import_wisdom"])
def test_an_explicit_act_chooses_again(track, act):
    use_up_the_budget(planner := process())
    assert serving(planner)[0] == "prior"
    getattr(planner, act)(
        KEY if act == "plan" else write_wisdom("in.json", {KEY: {"rival.only": 1}})
    )
    assert serving(planner)[0] == "rival"


# One race.


def race(seconds):
    """The finished race, and each entrant's number of timings."""
    run, count = Race(seconds), 0
    for names in run.rounds():
        for name in [name for name in names for _ in range(TIMINGS_A_TURN)]:
            run.times[name].append(seconds[name](count := count + 1))
    return run, [len(times) for times in run.times.values()]


def test_the_further_an_entrant_trails_the_sooner_it_drops_out():
    _, timings = race({name: lambda _, x=x: x for name, x in enumerate([1, 1.01, 1.2, 2, 50])})
    assert timings == [21, 21, 9, 6, 3]


@pytest.mark.parametrize("change", range(1, 19))
def test_a_machine_that_changes_speed_does_not_change_the_winner(change):
    for before, after in ((1, 1.9), (1.9, 1)):

        def on_that_machine(seconds, before=before, after=after):
            return lambda count: seconds * (before if count < change else after)

        run, _ = race({"slow": on_that_machine(1.3), "fast": on_that_machine(1)})
        assert min(run.times, key=run.seconds) == "fast"


def test_threads_that_a_first_calls_race_leaves_spinning_decide_nothing(track):
    track.seconds.update(prior=1.5e-4, rival=lambda call: 1.1e-4 if call < 5 else 4e-4)
    assert serving(process(backends=NAMES[:2])) == ("rival", "measured")


@pytest.mark.parametrize("stalled", range(1, 12))
def test_one_stalled_call_decides_nothing(track, stalled):
    track.seconds.update(prior=2e-4, rival=lambda call: 5e-3 if call == stalled else 1e-4)
    assert process(backends=NAMES[:2]).plan(KEY).backend == "rival"


@pytest.mark.parametrize("lucky", range(1, 8))
def test_nor_does_one_lucky_call(track, lucky):
    track.seconds.update(prior=2e-4, rival=lambda call: 1e-4 if call == lucky else 3e-4)
    assert process(backends=NAMES[:2]).plan(KEY).backend == "prior"


@pytest.mark.parametrize(
    ("effort", "lead", "winner"),
    [("measure", 1.04, "prior"), ("measure", 1.1, "rival"), ("patient", 1.04, "rival")],
)
def test_a_brief_timing_overrules_the_prior_only_by_a_clear_lead(track, effort, lead, winner):
    track.seconds.update(prior=1e-3 * lead, rival=1e-3, third=1e-2)
    assert process(effort=effort).plan(KEY).backend == winner
    assert serving(process(wisdom_only=True))[0] == winner


def test_stronger_evidence_beats_newer(track):
    careful = {"prior.only": record(2e-6), "rival.only": record(1e-6)}
    glanced = {"prior.only": record(1e-7, day=9, effort="measure")}
    planner = process(wisdom=write_wisdom("w.json", {KEY: careful}), wisdom_only=True)
    planner.import_wisdom(write_wisdom("new.json", {KEY: glanced}))
    assert planner.plan(KEY).backend == "rival" and stored("w.json")[KEY] == careful


# One budget.


def test_first_calls_race_while_the_budget_lasts_and_it_fills_again(track):
    planner = process()
    sources = [serving(planner, np.eye(n))[1] for n in (2, 3, 4, 6, 8, 11, 14)]
    assert (sources[0], sources[-1]) == ("measured", "estimate")
    assert track.time < 2 * budget.CAPACITY
    track.sleep(1)
    assert serving(planner) == ("rival", "measured")


def test_a_race_that_overruns_is_cut_short(track):
    track.seconds.update(dict.fromkeys(NAMES, 0.01))
    serving(process())
    assert not track.calls["third"]


def test_what_a_busy_problem_learns_is_for_the_next_process(track):
    track.seconds.update(prior=2e-4, rival=1e-4)
    use_up_the_budget(planner := process())
    assert len(results := keep_busy(planner, track, 0.1)) == 1 and set(track.calls) == {"prior"}
    assert serving(process(wisdom_only=True)) == ("prior", "wisdom")

    track.seconds.update(third=1e-3)
    assert keep_busy(planner, track) == results and serving(planner)[0] == "prior"
    explanation = planner.explain(KEY)
    assert "a new process would take rival.only" in explanation and "clearly" not in explanation
    planner.export_wisdom("w.json")
    assert serving(later := process()) == ("rival", "wisdom")
    track.calls.clear()
    assert keep_busy(later, track) != results and set(track.calls) == {"rival"}


def test_a_choice_that_is_far_too_slow_does_not_make_its_race_seem_unaffordable(track):
    track.seconds.update(prior=0.01, rival=1e-4, third=1e-3)
    use_up_the_budget(planner := process())
    keep_busy(planner, track, 0.3)
    planner.export_wisdom("w.json")
    assert serving(process())[0] == "rival"


def test_a_problem_that_takes_little_time_never_races_late(track):
    use_up_the_budget(planner := process())
    for _ in range(100):
        planner.matmul(A, A), track.sleep(1)
    assert set(track.calls) == {"prior"}


@pytest.mark.parametrize("step", ["_race", "_take_turns", "check", "learn"])
def test_ctrl_c_in_a_late_race_costs_one_call(track, step):
    def interrupt(frame, event, argument):
        if frame.f_code.co_name == step:
            raise KeyboardInterrupt

    track.seconds.update(prior=2e-4, rival=1e-4, third=1e-3)
    use_up_the_budget(planner := process())
    first = planner.matmul(A, A).tobytes()
    sys.settrace(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            keep_busy(planner, track)
    finally:
        sys.settrace(None)
    assert keep_busy(planner, track) == {first}
    planner.export_wisdom("w.json")
    assert serving(process())[0] == "rival"


def test_many_threads_get_the_same_bits_through_a_late_race(track):
    # The threads call from inside the race. Left to run freely, they could use up its time.
    def rival(call):
        if call <= 3:
            calls = [pool.submit(planner.matmul, A, A) for _ in range(4)]
            meanwhile.extend(future.result(timeout=60).tobytes() for future in calls)
        return 1e-4

    track.seconds.update(prior=2e-4, rival=rival, third=1e-3)
    use_up_the_budget(planner := process())
    meanwhile = []
    with ThreadPoolExecutor(4) as pool:
        results = keep_busy(planner, track)
    assert len(results) == 1 and meanwhile == [*results] * 12


# Threads change no bit.


@pytest.mark.skipif(system.usable_cores() < 2, reason="there is only one core")
def test_a_late_race_may_change_the_number_of_threads_and_nothing_else(track, monkeypatch):
    def seconds(_, name, duration):
        return {"cpp.blocked(threads=1)": 2e-4, "numpy.inv": 1e-4}.get(name, 3e-4)

    monkeypatch.setattr(Stopwatch, "time", seconds)
    planner, a, served = process(backends=["cpp", "numpy"], threads=2), np.eye(200) + 0.01, {}
    use_up_the_budget(planner)
    monkeypatch.setattr(track, "now", lambda: track.sleep(1e-2) or track.time)
    for _ in range(400):
        track.sleep(1e-2)
        result = planner.inv(a).tobytes()
        served[planner.stats()["inv(f64[200,200])"]["candidate"]] = result
    assert list(served) == ["cpp.blocked(threads=2)", "cpp.blocked(threads=1)"]
    assert len(set(served.values())) == 1


# A routed program times nothing unless asked.


@pytest.mark.parametrize("effort", [None, "measure"])
def test_a_routed_call_is_timed_only_at_a_named_effort(track, monkeypatch, effort):
    track.seconds.update(prior=2e-4, rival=1e-4, third=2e-4)
    monkeypatch.setitem(vars(linwise), "planner", process(effort=effort))
    with linwise.install():
        results = {(A @ A).tobytes() for _ in range(3000)}
    assert len(results) == 1
    assert (len(track.calls) > 1, Path("w.json").exists()) == (bool(effort), bool(effort))


def test_a_routed_choice_goes_by_the_wisdom_at_the_start(track, monkeypatch):
    monkeypatch.setitem(vars(linwise), "planner", planner := process())
    with linwise.install():
        np.eye(60) @ np.eye(60)
        assert serving(planner) == ("rival", "measured")
        track.calls.clear()
        A @ A
    assert set(track.calls) == {"prior"}
