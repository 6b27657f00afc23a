"""Locks on files, which the system frees when their process ends."""

import fcntl


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. False if another holds it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
