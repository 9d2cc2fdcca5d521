"""Failures that a user can mend. The command line prints them without a traceback."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MAKE_ROOM = "Make room on its disk, and run this again."


class GaitpipeError(Exception):
    """An input, a model or a stored file cannot be used. The message names it, the fault and the way out."""


class CallError(GaitpipeError):
    """The request itself is wrong, and no work was done."""


def describe(error: GaitpipeError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{path}: " * bool(path) + f"{error.strerror}." + f" {MAKE_ROOM}" * (error.errno in NO_ROOM)
    return str(error)
