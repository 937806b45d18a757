"""Two-view geometry with Kornia: 2,048 homographies and fundamental matrices a round."""

import json
import time

import torch
from kornia import geometry

torch.manual_seed(0)
B, M = 2048, 100
true = torch.tensor([[1.0, 0.1, 0.2], [-0.05, 0.9, 0.1], [0.02, 0.03, 1.0]], dtype=torch.float64)
p = torch.rand(M, 2, dtype=torch.float64)
q = geometry.transform_points(true[None], p[None])[0] + 1e-3 * torch.randn(
    M, 2, dtype=torch.float64
)


def round_():
    pick = torch.rand(B, M).topk(10).indices
    Hs = geometry.find_homography_dlt(p[pick], q[pick], solver="svd")
    Fs = geometry.find_fundamental(p[pick], q[pick])
    errors = geometry.symmetric_transfer_error(p.expand(B, M, 2), q.expand(B, M, 2), Hs).mean(1)
    return errors.min().item(), geometry.sampson_epipolar_distance(
        p[pick], q[pick], Fs
    ).median().item()


round_()
start = time.perf_counter()
found = [round_() for _ in range(24)]
print(
    json.dumps(
        {
            "seconds": time.perf_counter() - start,
            "result": [1e6 * sum(x) / len(x) for x in zip(*found, strict=True)],
        }
    )
)
