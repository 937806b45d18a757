"""Routed `einsum` against NumPy's own loop: python bench/contractions.py

Each contraction gets random sizes, around those of its field. With `--random`, the subscripts are
random too, which tries the prior where nobody has looked.
"""

import argparse
import functools
import math
import statistics
import timeit

from vectors import LEAST, between, gaussian, speed_up  # It sets the environment.

# isort: split
import numpy as np
from timing import against, medians, publish, table

import linwise

ELEMENTS = {"e": (500, 8000), "ab": (4, 10), "q": (4, 14), "ijklm": (3, 3), "rs": (6, 6)}
NETWORKS = {"abcd": (12, 48), "ijkl": (2, 4), "vw": (3, 6)}
SAMPLES = {"n": (500, 6000), "ijl": (5, 50), "k": (3, 12), "pqrs": (8, 18), "abcd": (8, 18)}
CONTRACTIONS = {
    "Jacobians": ("eai,qaj->eqij", ELEMENTS),
    "Shape gradients": ("qaj,eqji->eqai", ELEMENTS),
    "Stresses": ("ijkl,eqkl->eqij", ELEMENTS),
    "Element forces": ("eqij,eqaj->eai", ELEMENTS),
    "Element matrices on vectors": ("eab,eb->ea", ELEMENTS),
    "Rotated vectors": ("eij,ej->ei", ELEMENTS),
    "Two sites": ("aib,bjc->aijc", NETWORKS),
    "A gate": ("aijb,klij->aklb", NETWORKS),
    "A density matrix": ("aib,cib->ac", NETWORKS),
    "An operator on a site": ("avb,bic->avic", NETWORKS),
    "A scatter matrix": ("ni,nj->ij", SAMPLES),
    "Whitening by each class": ("kij,nj->nki", SAMPLES),
    "Class means": ("nk,ni->ki", SAMPLES),
    "Squared lengths": ("ni,ni->n", SAMPLES),
    "Mass matrices": ("qa,qb,eq->eab", ELEMENTS),
    "Laplacians": ("eqai,eqbi,eq->eab", ELEMENTS),
    "Stiffness": ("eaj,ijkl,ebl,e->eaibk", ELEMENTS),
    "Stiffness by strains": ("era,rs,esb->eab", ELEMENTS),
    "A transfer matrix": ("ab,aic,bid->cd", NETWORKS),
    "An environment": ("avb,aic,vwij,bjd->cwd", NETWORKS | {"abcd": (8, 20)}),
    "Mahalanobis distances": ("ni,ij,nj->n", SAMPLES),
    "Weighted covariances": ("nk,ni,nj->kij", SAMPLES),
    "A Tucker core": ("pqr,pa,qb,rc->abc", SAMPLES),
    "A Kruskal tensor": ("ik,jk,lk->ijl", SAMPLES | {"ijl": (20, 70)}),
}
TARGETS = {"Two operands": 3, "Three or more": 10}


def drawn(random, subscripts, ranges):
    lengths = {x: between(random, *ends) for labels, ends in ranges.items() for x in labels}
    dtype = random.choice([*"ddfD"])
    terms = subscripts.partition("->")[0].split(",")
    return [gaussian(random, [lengths[x] for x in term], dtype) for term in terms]


def random_contraction(random):
    while True:
        letters = [*"abcdef"[: random.integers(2, 7)]]
        count = random.choice([2, 2, 3, 4])
        terms = [
            "".join(random.permutation(letters)[: random.integers(1, 5)]) for _ in range(count)
        ]
        ranges = {x: (between(random, 2, random.choice([5, 40, 3000])),) * 2 for x in letters}
        used = sorted({*"".join(terms)})
        result = "".join(random.permutation(used)[: random.integers(0, 5)])
        sizes = [math.prod(ranges[x][0] for x in term) for term in (*terms, result, used)]
        if max(sizes[:-1]) < 2e6 and 2e3 < sizes[-1] < 1e7:
            return f"{','.join(terms)}->{result}", ranges


def added_to_a_small_call():
    a = np.ones((3, 3))

    def turn(switch):
        switch()
        return min(timeit.repeat(lambda: np.einsum("ij,jk->ik", a, a), number=2000)) / 2000

    switches = {"plain": linwise.uninstall, "routed": linwise.install}
    times = medians({name: functools.partial(turn, x) for name, x in switches.items()}, 15)
    return times["routed"] - times["plain"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--random", type=int, default=0, metavar="COUNT")
    options = parser.parse_args()
    random, found = np.random.default_rng(options.seed), {group: [] for group in TARGETS}
    cases = [random_contraction(random) for _ in range(options.random)]
    for subscripts, ranges in cases or [*CONTRACTIONS.values()] * options.rounds:
        operands = drawn(random, subscripts, ranges)
        ratio, seconds = speed_up(functools.partial(np.einsum, subscripts, *operands))
        shapes = ", ".join("×".join(map(str, x.shape)) for x in operands)
        case = f"`{subscripts}`, {operands[0].dtype} {shapes}"
        found[[*TARGETS][len(operands) > 2]].append((ratio, case))
        print(f"{ratio:8.2f}  {seconds * 1e6:9.1f} µs  {case}", flush=True)
    rows = []
    for group, target in TARGETS.items():
        mean, (least, worst) = (
            statistics.geometric_mean(x for x, _ in found[group]),
            min(found[group]),
        )
        low = f"{against(f'{least:.2f}', least >= LEAST)}: {worst}"
        rows.append((group, f"{mean:.1f}", against(target, mean >= target), low))
    added = added_to_a_small_call()
    cost = (
        f"A call that is left alone takes {against(f'{added * 1e6:.2f} µs', added <= 2e-7)} more."
    )
    publish("contractions", table(["Contractions", "Speed-up", "Target", "Least"], rows), cost)


if __name__ == "__main__":
    main()
