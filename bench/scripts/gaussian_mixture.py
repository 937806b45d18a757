"""scikit-learn's GaussianMixture with full covariances in 64 dimensions."""

import warnings

import numpy as np
from sklearn.mixture import GaussianMixture

warnings.filterwarnings("ignore", "Best performing initialization did not converge")
random = np.random.default_rng(0)
centres = random.standard_normal((10, 64))
points = centres[random.integers(10, size=2000)] + random.standard_normal((2000, 64))
mixture = GaussianMixture(10, covariance_type="full", max_iter=100, tol=0, random_state=0)
print(mixture.fit(points).score(points))
