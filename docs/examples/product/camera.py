#!/usr/bin/env python3
"""Stand in for a camera's pipeline: do a little work ten times a second, and mark each frame."""

import time
import zlib

from marks import mark

PERIOD_S = 0.1
PICTURE = bytes(320 * 240)


def main() -> None:
    while True:
        zlib.compress(PICTURE)
        # The first word is the task's name in the plan.
        mark("camera", "frame", time.clock_gettime_ns(time.CLOCK_MONOTONIC))
        # Like a real camera, it waits for the next picture, and loses those that it was too late for.
        time.sleep(PERIOD_S - time.monotonic() % PERIOD_S)


if __name__ == "__main__":
    main()
