"""How long a process that only sleeps is kept waiting, on each core. Nothing of POSEC's runs in it."""

import os
import subprocess
import sys

# A heartbeat is due every 20 ms, so a wait of 50 ms can trip a watchdog of 70 ms. So can two shorter ones in a row.
LEAST_STALL = 0.04  # s
SLEEPER = """
import os, select, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
longest = 0
while True:
    began = time.monotonic()
    asked = select.select([0], [], [], 0.005)[0]
    longest = max(longest, time.monotonic() - began - 0.005)
    if asked:
        if not os.read(0, 1):
            break
        print(longest, flush=True)
        longest = 0
"""


class StallMeter:
    def __enter__(self):
        # Each in a session of its own, as our nodes are, so that the scheduler treats them alike.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "start_new_session": True}
        cores = sorted(os.sched_getaffinity(0))[:8]
        self.sleepers = [subprocess.Popen([sys.executable, "-Sc", SLEEPER, str(core)], **pipes) for core in cores]
        return self

    def __exit__(self, *_):
        for sleeper in self.sleepers:
            sleeper.communicate()

    def longest(self):
        """The longest stall since the last call, in seconds."""
        return max(sleeper.stdin.write(b"?") and float(sleeper.stdout.readline()) for sleeper in self.sleepers)
