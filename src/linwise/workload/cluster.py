"""Tunes on a dask.distributed cluster, once for each kind of worker, and hands wisdom out."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from linwise.core.errors import UsageError
from linwise.core.problem import Problem
from linwise.planning.decider import Decider, expire_every_route
from linwise.planning.explanation import Explanation
from linwise.planning.settings import IN_MEMORY, Settings
from linwise.wisdom import store
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry
from linwise.workload.tuning import costliest_first, tune

try:
    import distributed
except ImportError:
    raise UsageError('this needs the dask extra: pip install ".[dask]"') from None


class WisdomPlugin(distributed.WorkerPlugin):  # type: ignore[misc]
    """The wisdom stays in each worker's memory, so its file system may be read-only."""

    name = "linwise-wisdom"

    def __init__(self, wisdom: bytes) -> None:
        self._wisdom = wisdom

    def setup(self, worker: Any) -> None:
        store.handed_over.add_all(Document.parse(self._wisdom))
        expire_every_route()


def _profile_there(threads: int | None) -> Profile:
    return Profile.here(Settings.resolve(IN_MEMORY, threads=threads).threads)


def _tune_there(
    settings: Settings, profile: Profile, problem: Problem, known: Entry, time_limit: float
) -> tuple[Entry, list[Explanation]]:
    decider = Decider(settings._replace(wisdom=None, threads=profile.threads))
    decider.store.learn(decider.profile, str(problem), known)
    outcomes = list(tune(decider, costliest_first(decider, Counter([problem])), time_limit))
    return decider.entry(str(problem)), outcomes


def tune_on_cluster(
    address: str,
    decider: Decider,
    problems: list[Problem],
    time_limit: float | None,
    report: Callable[[Profile, Explanation], None],
) -> int:
    """Merges each result into the decider's store as it arrives. Returns how many profiles."""
    settings, own = decider.settings, decider.store
    own.refresh()
    deadline = time.monotonic() + (time_limit or math.inf)
    lock = threading.Lock()

    def tune_host(workers: list[tuple[Profile, str]]) -> None:
        # Workers on one host take turns, or each would be timing the other.
        for problem in problems:
            for profile, worker in workers:
                if (left := deadline - time.monotonic()) <= 0:
                    return
                job = settings, profile, problem, own.entry(profile, str(problem)), left
                future = client.submit(_tune_there, *job, workers=[worker], pure=False)
                entry, outcomes = future.result()
                with lock:
                    own.record(profile, str(problem), entry)
                    own.save(strict=True)
                    for outcome in outcomes:
                        report(profile, outcome)

    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with ThreadPoolExecutor() as pool, client:
        profiles = client.run(_profile_there, settings.threads)
        if not profiles:
            raise UsageError(f"the cluster at {address} has no workers")
        hosts = defaultdict(list)
        for profile, worker in {profile: worker for worker, profile in profiles.items()}.items():
            hosts[distributed.comm.get_address_host(worker)].append((profile, worker))
        list(pool.map(tune_host, hosts.values()))
    return len(set(profiles.values()))
