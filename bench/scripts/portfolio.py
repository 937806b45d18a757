"""Finance: a daily back-test of the least-variance portfolio of 60 assets, by a rolling window."""

import numpy as np

random = np.random.default_rng(0)
ASSETS, WINDOW, DAYS = 60, 250, 6000
factors = random.standard_normal((WINDOW + DAYS, 4))
returns = factors @ random.random((4, ASSETS)) + random.standard_normal((len(factors), ASSETS))

gains, absorbed, betas = [], [], []
for day in range(DAYS):
    past = returns[day : day + WINDOW] - returns[day : day + WINDOW].mean(axis=0)
    covariance = past.T @ past / WINDOW
    values = np.linalg.eigvalsh(covariance)
    absorbed.append(values[-4:].sum() / values.sum())
    weights = np.linalg.solve(covariance + 0.1 * values.mean() * np.eye(ASSETS), np.ones(ASSETS))
    weights /= weights.sum()
    betas.append(np.linalg.lstsq(factors[day : day + WINDOW], past @ weights)[0])
    gains.append(returns[day + WINDOW] @ weights)
print(np.std(gains), np.mean(absorbed), *np.mean(betas, axis=0))
