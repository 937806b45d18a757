"""Where the policy gets the time. Tests give it another clock."""

import time


class Clock:
    now = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)
    processor_time = staticmethod(time.process_time)  # Of all the process's threads.
