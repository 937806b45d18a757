"""Heat flow by finite differences, and a fit to its decay: hardly any linear algebra."""

import numpy as np

plate, warmth = np.pad(np.ones((200, 200)), 1), []
for _ in range(6000):
    around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
    plate[1:-1, 1:-1] += 0.2 * (around - 4 * plate[1:-1, 1:-1])
    warmth.append(plate[100, 100])
print(*np.polyfit(np.arange(1000), np.log(warmth[-1000:]), 1))
