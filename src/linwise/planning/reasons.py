"""In words, why candidates do not serve."""

from linwise.core.effort import Effort
from linwise.planning.ranking import FORKED, HEAVY_MARGIN, Ranking
from linwise.wisdom.records import tiers


def declined(ranking: Ranking, effort: Effort) -> dict[str, str]:
    """By backend."""
    tuning = ranking.tuning
    offers = {name: tuning.offer(name, Effort.MEASURE) for name in ranking.backends(effort)}
    reasons = {name: offer.declined for name, offer in offers.items() if offer.declined}
    backends = filter(None, map(tuning.backend, offers))
    return reasons | {backend.name: FORKED for backend in backends if backend.would_hang()}


def objections(ranking: Ranking) -> dict[str, str]:
    """To the candidates that have records."""
    return {
        name: reason
        for name, record in ranking.entry.items()
        if (reason := ranking.obstacle(name) if record.seconds else f"rejected: {record.rejected}")
    }


def why_passed_over(ranking: Ranking, name: str) -> str:
    """For a candidate that could serve and is faster than the winner."""
    record, tier = ranking.entry[name], tiers(ranking.entry)
    if tier[name] > min(tier.values()):
        return "the winner's timing is the stronger evidence"
    if ranking.needs_long_build(name):
        return "it would have to be compiled for this size"
    if record.seconds and ranking.costs.get(name, 0) > record.seconds:
        return f"{ranking.costs[name] / record.seconds:.0f} times slower after a NumPy product"
    if not ranking.is_at_hand(name):
        return f"not loaded, and not {HEAVY_MARGIN} times as fast as one that is"
    return "not clearly faster than the prior's choice"


def listed(reasons: dict[str, str]) -> str:
    return "; ".join(f"{name}: {reason}" for name, reason in reasons.items())
