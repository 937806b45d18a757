"""scikit-learn's GaussianProcessRegressor, fitting its kernel's parameters."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

random = np.random.default_rng(0)
points = random.random((400, 3))
values = np.sin(4 * points).sum(axis=1) + 0.1 * random.standard_normal(400)
kernel = ConstantKernel() * RBF() + WhiteKernel()
model = GaussianProcessRegressor(kernel, n_restarts_optimizer=3, random_state=0)
print(model.fit(points, values).log_marginal_likelihood_value_)
