"""The worker process: a `Stopwatch` at the far end of a connection."""

import sys
from multiprocessing.connection import Connection

from linwise.timing.failures import Rejected
from linwise.timing.op_problem import OpProblem
from linwise.timing.stopwatch import Stopwatch

# Between contests the worker leaves after this long, rather than hold TensorFlow's memory.
LINGER = 60


def serve(connection: Connection) -> None:
    while connection.poll(LINGER):
        stopwatch = Stopwatch(OpProblem(*connection.recv()))
        for method, *arguments in iter(connection.recv, None):
            try:
                connection.send(getattr(stopwatch, method)(*arguments))
            except Rejected as rejection:
                connection.send(rejection)
        del stopwatch


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
