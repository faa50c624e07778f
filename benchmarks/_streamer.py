"""A process that times a `Cleaner` of whichever desnow is first on its path.

It is sent a stream's scans and a number of threads, and then a pause for each scan to clean.
"""

import pickle
import sys
import time
from itertools import count, cycle

import desnow

if __name__ == "__main__":
    while sys.stdin.buffer.peek():
        if isinstance(order := pickle.load(sys.stdin.buffer), tuple):
            scans, clock = cycle(order[0]), count(0, 0.1)
            cleaner = desnow.Cleaner(threads=order[1])
            continue
        time.sleep(order)
        start = time.perf_counter()
        cleaner(next(scans), time=next(clock))
        print(1000 * (time.perf_counter() - start), flush=True)
