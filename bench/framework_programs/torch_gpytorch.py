"""Fits 48 independent Gaussian processes of 90 points at once, with GPyTorch."""

import json
import time

import gpytorch
import torch

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
batch = torch.Size([48])
x = torch.rand(*batch, 90, 2)
y = torch.sin(6 * x[..., 0]) * x[..., 1] + 0.1 * torch.randn(*batch, 90)


class Model(gpytorch.models.ExactGP):
    def __init__(self, likelihood):
        super().__init__(x, y, likelihood)
        self.mean = gpytorch.means.ConstantMean(batch_shape=batch)
        rbf = gpytorch.kernels.RBFKernel(batch_shape=batch)
        self.kernel = gpytorch.kernels.ScaleKernel(rbf, batch_shape=batch)

    def forward(self, points):
        return gpytorch.distributions.MultivariateNormal(self.mean(points), self.kernel(points))


model = Model(gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch))
evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
optimiser = torch.optim.Adam(model.parameters(), 0.1)


def step():
    optimiser.zero_grad()
    loss = -evidence(model(x), y).sum()
    loss.backward()
    optimiser.step()
    return loss.item()


first, start = step(), time.perf_counter()
losses = [step() for _ in range(40)]
print(json.dumps({"seconds": time.perf_counter() - start, "result": [first, losses[-1]]}))
