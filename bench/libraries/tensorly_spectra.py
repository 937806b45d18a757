"""CP and Tucker models of fluorescence spectra (TensorLy)."""

import json
import time

import numpy as np
import tensorly as tl
from tensorly.decomposition import parafac, tucker

t0 = time.perf_counter()
rng = np.random.default_rng(0)
factors = [rng.random((side, 6)) for side in (120, 90, 70)]
spectra = np.einsum("ir,jr,kr->ijk", *factors) + 0.01 * rng.standard_normal((120, 90, 70))
cp = parafac(spectra, 6, n_iter_max=150, tol=0)
core = tucker(spectra, [8, 8, 8], n_iter_max=20, tol=0)
result = [tl.norm(spectra - model.to_tensor()) for model in (cp, core)]
print(json.dumps({"seconds": time.perf_counter() - t0, "result": [float(x) for x in result]}))
