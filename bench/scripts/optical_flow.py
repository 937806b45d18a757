"""Computer vision: dense Lucas-Kanade flow, kept where the structure tensor is well conditioned."""

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

random = np.random.default_rng(0)
scene = gaussian_filter(random.standard_normal((480, 660)), 3)
speeds = []
for t in range(12):
    before, after = scene[:, t : t + 640], scene[:, t + 1 : t + 641]
    gradient = np.stack(np.gradient((before + after) / 2), axis=-1)[..., None]
    tensor = uniform_filter(gradient @ gradient.mT, (9, 9, 1, 1))
    change = uniform_filter(gradient * (before - after)[..., None, None], (9, 9, 1, 1))
    values = np.linalg.eigvalsh(tensor)
    is_corner = values[..., 0] > 0.1 * values[..., 1]
    flow = np.linalg.solve(tensor + 1e-9 * np.eye(2), change)
    speeds.append(np.linalg.norm(flow[is_corner, :, 0], axis=-1).mean())
print(*speeds)
