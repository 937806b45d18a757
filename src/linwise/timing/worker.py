"""The worker process: a `Stopwatch` at the far end of a connection."""

import sys
from multiprocessing.connection import Connection

from linwise.timing.clock import Clock
from linwise.timing.failures import Rejected
from linwise.timing.op_problem import op_problem_for
from linwise.timing.stopwatch import Stopwatch

# An idle worker exits after this long, rather than hold TensorFlow's memory.
LINGER = 60


def serve(connection: Connection) -> None:
    while connection.poll(LINGER):
        stopwatch = Stopwatch(op_problem_for(*connection.recv()), Clock())
        for method, *arguments in iter(connection.recv, None):
            try:
                connection.send(getattr(stopwatch, method)(*arguments))
            except Rejected as rejection:
                connection.send(rejection)
        del stopwatch


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
