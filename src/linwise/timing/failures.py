"""How a candidate can fail, and whether that says anything about it tomorrow."""


class Rejected(Exception):  # noqa: N818
    """A candidate is wrong or does not run, with the reason."""


class Crash(Rejected):
    """A candidate took its worker down."""


class TransientFailure(Rejected):
    """A candidate did not run this time. That is never stored."""


class OutOfTime(Exception):  # noqa: N818
    """The time limit ran out. That says nothing about the candidate."""
