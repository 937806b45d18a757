"""Tunes on a dask.distributed cluster, once for each kind of worker, and hands wisdom out."""

import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from linwise.core.errors import UsageError
from linwise.core.family import Family
from linwise.planning.chooser import Chooser
from linwise.planning.decider import Decider, impose_wisdom_only
from linwise.planning.explanation import Explanation
from linwise.planning.settings import IN_MEMORY, Settings
from linwise.wisdom import store
from linwise.wisdom.document import Document
from linwise.wisdom.profile import Profile
from linwise.wisdom.records import Entry
from linwise.wisdom.view import View
from linwise.workload.reader import Item
from linwise.workload.tuning import BulkTuner, costliest_first

try:
    import distributed
except ImportError:
    raise UsageError('this needs the dask extra: pip install ".[dask]"') from None


class WisdomPlugin(distributed.WorkerPlugin):  # type: ignore[misc]
    """The wisdom stays in each worker's memory, so its file system may be read-only."""

    name = "linwise-wisdom"

    def __init__(self, wisdom: bytes, wisdom_only: bool = False) -> None:
        self._wisdom, self._wisdom_only = wisdom, wisdom_only

    def setup(self, worker: Any) -> None:
        store.handed_over.add_all(Document.parse(self._wisdom))
        impose_wisdom_only(id(worker), self._wisdom_only)

    def teardown(self, worker: Any) -> None:
        impose_wisdom_only(id(worker), False)


def _profile_there(threads: int | None) -> Profile:
    return Profile.here(Settings.resolve(IN_MEMORY, threads=threads).threads)


def _entries_for(item: Item, view: View) -> dict[str, Entry]:
    """A range's own key comes last, and only if it is stored."""
    keys = [str(item)]
    if isinstance(item, Family):
        keys[:0] = map(item.template.key, filter(item.spans, view.sizes(item.template)))
    stored = view.store.keys(view.profile)
    return {key: view.own_entry(key) for key in keys if key in stored}


def _tune_there(
    wanted: Settings, profile: Profile, item: Item, known: dict[str, Entry], time_limit: float
) -> tuple[dict[str, Entry], list[Explanation]]:
    decider = Chooser(wanted._replace(wisdom=None, threads=profile.threads))
    for key, entry in known.items():
        decider.view.learn(key, entry)
    items = costliest_first(decider, Counter([item]))
    outcomes = list(BulkTuner(decider, time_limit).outcomes(items))
    return _entries_for(item, decider.view), outcomes


def tune_on_cluster(
    address: str,
    decider: Decider,
    items: list[Item],
    time_limit: float | None,
    report: Callable[[Profile, Explanation], None],
) -> int:
    """Merges each result into the decider's store as it arrives. Returns how many profiles."""
    wanted, own = decider.settings, decider.store
    own.refresh()
    deadline = time.monotonic() + (time_limit or math.inf)
    lock = threading.Lock()

    def tune_host(workers: list[tuple[Profile, str]]) -> None:
        # Workers on one host take turns, or each would be timing the other.
        for item in items:
            for profile, worker in workers:
                if (left := deadline - time.monotonic()) <= 0:
                    return
                with lock:
                    job = wanted, profile, item, _entries_for(item, View(own, profile)), left
                future = client.submit(_tune_there, *job, workers=[worker], pure=False)
                entries, outcomes = future.result()
                with lock:
                    for key, entry in entries.items():
                        own.record(profile, key, entry)
                    own.save(strict=True)
                    for outcome in outcomes:
                        report(profile, outcome)

    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with ThreadPoolExecutor() as pool, client:
        profiles = client.run(_profile_there, wanted.threads)
        if not profiles:
            raise UsageError(f"the cluster at {address} has no workers")
        hosts = defaultdict(list)
        for profile, worker in {profile: worker for worker, profile in profiles.items()}.items():
            hosts[distributed.comm.get_address_host(worker)].append((profile, worker))
        list(pool.map(tune_host, hosts.values()))
    return len(set(profiles.values()))
