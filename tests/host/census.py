"""Called inside the host."""

import gc


def live_runs():
    gc.collect()
    return sum(type(each).__name__ == "Run" for each in gc.get_objects())
