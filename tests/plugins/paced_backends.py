"""Backends for matmul whose speed on samples says nothing of their speed on a program's operand."""

import time

from linwise.backends import Backend, Candidate, Effort

PROGRAM = {"operand": None, "calls": [], "stayer_fails": False}


class _Paced(Backend):
    effort = Effort.MEASURE

    def version(self):
        return "1"

    def candidates(self, task, search):
        yield Candidate(f"{self.name}.only", lambda: self.multiply)

    def multiply(self, a, b):
        if is_real := a is PROGRAM["operand"]:
            PROGRAM["calls"].append(self.name)
        if is_real and self.name == "stayer" and PROGRAM["stayer_fails"]:
            raise RuntimeError("out of luck")
        time.sleep(3e-3 if is_real == self.is_slow_on_real_calls else 1e-3)
        return a @ b


class Sprinter(_Paced):
    name = "sprinter"
    is_slow_on_real_calls = True


class Stayer(_Paced):
    name = "stayer"
    is_slow_on_real_calls = False


class Cheat(Stayer):
    name = "cheat"

    def multiply(self, a, b):
        return super().multiply(a, b) + 1e-3
