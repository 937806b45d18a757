"""Stiffness and mass matrices of an elastic beam, and its sag (scikit-fem)."""

import json
import time

import numpy as np
import skfem
from skfem.helpers import dot
from skfem.models.elasticity import lame_parameters, linear_elasticity

t0 = time.perf_counter()
mesh = skfem.MeshHex.init_tensor(np.linspace(0, 8, 41), *[np.linspace(0, 1, 6)] * 2)
basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex1()), intorder=3)
stiffness = linear_elasticity(*lame_parameters(1e3, 0.3)).assemble(basis)
mass = skfem.BilinearForm(lambda u, v, w: dot(u, v)).assemble(basis)
weight = skfem.LinearForm(lambda v, w: -v[2]).assemble(basis)
sag = skfem.solve(*skfem.condense(stiffness, weight, D=basis.get_dofs(lambda x: x[0] == 0)))
result = [sag.min(), sag @ mass @ sag]
print(json.dumps({"seconds": time.perf_counter() - t0, "result": [float(x) for x in result]}))
