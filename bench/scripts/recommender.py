"""Alternating least squares, a user or an item at a time. Each has its own number of ratings."""

import numpy as np

random = np.random.default_rng(0)
USERS, ITEMS, RANK, RATINGS = 4000, 1500, 24, 200_000
who = (USERS * random.random(RATINGS) ** 2).astype(int)
what = (ITEMS * random.random(RATINGS) ** 2).astype(int)
users, items = random.standard_normal((USERS, RANK)), random.standard_normal((ITEMS, RANK))
ratings = (users[who, :5] * items[what, :5]).sum(axis=1) + 0.3 * random.standard_normal(RATINGS)
by_user, by_item = (np.split(np.argsort(x), np.cumsum(np.bincount(x))[:-1]) for x in (who, what))


def refit(unknown, groups, known, partner):
    for row, group in enumerate(groups):
        seen = known[partner[group]]
        unknown[row] = np.linalg.solve(seen.T @ seen + 2 * np.eye(RANK), seen.T @ ratings[group])


for _ in range(20):
    refit(users, by_user, items, what)
    refit(items, by_item, users, who)
print(np.std((users[who] * items[what]).sum(axis=1) - ratings))
