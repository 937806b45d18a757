"""statsmodels' MixedLM with a random intercept and slope in each of 1,000 groups."""

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM

random = np.random.default_rng(0)
groups = np.repeat(np.arange(1000), 10)
design = np.column_stack([np.ones(len(groups)), random.standard_normal((len(groups), 2))])
effects = (design[:, :2] * random.standard_normal((1000, 2))[groups]).sum(axis=1)
response = design @ [1, 2, -1] + effects + random.standard_normal(len(groups))
fit = MixedLM(response, design, groups, exog_re=design[:, :2]).fit()
print(fit.llf, *fit.fe_params)
