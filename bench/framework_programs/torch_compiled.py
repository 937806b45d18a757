"""Aligns 3,000 point clouds by Kabsch's method and solves for their motion, under torch.compile."""

import json
import time

import torch

torch.manual_seed(0)
source = torch.randn(3000, 12, 3, dtype=torch.float64)
target = source @ torch.linalg.qr(torch.randn(3000, 3, 3, dtype=torch.float64)).Q
target += 0.05 * torch.randn_like(target)


@torch.compile
def align(p, q):
    u, _, vh = torch.linalg.svd(p.mT @ q)
    rest = q - p @ (u @ vh)
    strain = torch.linalg.solve(p.mT @ p, p.mT @ rest)
    return rest.square().mean() + torch.linalg.det(strain + torch.eye(3)).mean()


first, start = align(source, target).item(), time.perf_counter()
total = sum(align(source, target + 0.01 * i).item() for i in range(60))
print(json.dumps({"seconds": time.perf_counter() - start, "result": [first, total]}))
