"""Runs a command until standard input closes, then stops it and all its children and removes a scratch folder.

The pipe closes however the parent ends, `kill -9` included, so no server is left holding a GPU.
This file runs as a script and imports only the standard library.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

GRACE_SECONDS = 15


def supervise(scratch: str, command: list[str]) -> int:
    parent = os.getppid()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        # A fork of the parent may keep the pipe open, so the parent is watched too.
        while child.poll() is None and os.getppid() == parent and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        shutil.rmtree(scratch, ignore_errors=True)
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1], sys.argv[2:]))
