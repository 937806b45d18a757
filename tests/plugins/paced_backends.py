"""Backends for matmul that take scripted times on a fake clock, and differ in their last bits."""

from collections import Counter

from linwise.backends import Backend, Candidate, Effort


class Track:
    """The clock, with each backend's seconds a call: a number, or a function of its calls."""

    def __init__(self):
        self.time, self.calls, self.seconds = 0.0, Counter(), {}

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds

    def processor_time(self):
        return 0.0

    def run(self, name):
        self.calls[name] += 1
        seconds = self.seconds[name]
        self.time += seconds(self.calls[name]) if callable(seconds) else seconds


track = Track()


class _Paced(Backend):
    effort = Effort.MEASURE

    def version(self):
        return "1"

    def candidates(self, task, search):
        yield Candidate(f"{self.name}.only", lambda: self.multiply)

    def multiply(self, a, b):
        track.run(self.name)
        return (a @ b) * (1 + self.error)


class Prior(_Paced):
    """It is chosen without timings, since it is named first."""

    name, error = "prior", 0


class Rival(_Paced):
    name, error = "rival", 2**-52


class Third(_Paced):
    name, error = "third", 2**-51
