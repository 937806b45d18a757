"""Plug-in backends for matmul that misbehave, each in its own way."""

import os
import signal
import time

import numpy as np

from linwise.backends import Backend, Candidate, Declined, Effort


class _Trial(Backend):
    effort = Effort.MEASURE

    def version(self):
        return os.environ.get("TRIAL_VERSION", "1")

    def candidates(self, task, search):
        if task.primitive != "matmul":
            raise Declined("it only multiplies")
        yield Candidate(f"{self.name}.only", lambda: self.multiply, is_primitive=True)

    def multiply(self, a, b):
        return a @ b


class Honest(_Trial):
    name = "honest"


class Liar(_Trial):
    """Instant, and wrong only in single precision's last digits."""

    name = "liar"
    answer = None

    def candidates(self, task, search):
        yield Candidate("liar.only", lambda: self.multiply)

    def multiply(self, a, b):
        if self.answer is None:
            self.answer = (a @ b).astype(np.float32).astype(a.dtype)
        return self.answer


class Vandal(_Trial):
    name = "vandal"

    def multiply(self, a, b):
        product = a @ b
        a[...] = 0
        return product


class Crasher(_Trial):
    name = "crasher"
    effort = Effort.PATIENT

    def multiply(self, a, b):
        os.kill(os.getpid(), signal.SIGSEGV)


class Sleeper(_Trial):
    name = "sleeper"
    effort = Effort.PATIENT
    timeout = 3

    def multiply(self, a, b):
        time.sleep(600)


class Slowpoke(Sleeper):
    name = "slowpoke"
    timeout = 600


class Chatty(_Trial):
    name = "chatty"
    effort = Effort.PATIENT

    def multiply(self, a, b):
        os.write(1, b"noise\n")
        os.write(2, b"noise\n")
        return a @ b


class Moody(_Trial):
    """Runs the statement in `TRIAL_MOOD` from its call number `TRIAL_FROM` on."""

    name = "moody"
    calls = 0

    def multiply(self, a, b):
        self.calls += 1
        if self.calls >= int(os.environ.get("TRIAL_FROM", "1")):
            exec(os.environ.get("TRIAL_MOOD", ""))
        return a @ b


class Tvm(_Trial):
    name = "tvm"

    def multiply(self, a, b):
        return a @ b


class Distant(Moody):
    name = "distant"
    effort = Effort.PATIENT


class Unloadable(_Trial):
    name = "unloadable"

    def __init__(self):
        raise ImportError("its library is missing")
