"""How hard the planner tries."""

from enum import IntEnum

from linwise.core.errors import unknown


class Effort(IntEnum):
    ESTIMATE = 0
    MEASURE = 1
    PATIENT = 2
    EXHAUSTIVE = 3

    @classmethod
    def named(cls, name: str) -> "Effort":
        if (member := cls.__members__.get(str(name).strip().upper())) is None:
            raise unknown("effort", name, map(str, cls))
        return member

    def __str__(self) -> str:
        return self.name.lower()
