"""Trains a network that predicts a mean and a 6×6 covariance, by likelihood and a KL term."""

import json
import time

import torch
from torch.distributions import MultivariateNormal, kl_divergence

torch.manual_seed(0)
N, D = 4096, 6
X = torch.randn(N, 16)
Y = X @ torch.randn(16, D) / 4 + 0.3 * torch.randn(N, D) * (1 + X[:, :1].abs())
net = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, D + D * D))
optimiser = torch.optim.Adam(net.parameters(), 3e-3)
prior = MultivariateNormal(torch.zeros(D), torch.eye(D))


def step():
    out = net(X)
    root = out[:, D:].reshape(N, D, D)
    guess = MultivariateNormal(out[:, :D], covariance_matrix=root @ root.mT + 0.1 * torch.eye(D))
    loss = -guess.log_prob(Y).mean() + 0.01 * kl_divergence(guess, prior).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


first = step()
start = time.perf_counter()
for _ in range(80):
    last = step()
print(json.dumps({"seconds": time.perf_counter() - start, "result": [first, last]}))
