"""The addresses of streams and cameras, and what of them may be shown."""

import os
import re

_URL = re.compile(r"\s*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_LOGIN = re.compile(r"[^/\\:]{2,}:.*@|.*(\?.*|(pass(word|wd)?|pwd|pw))=", re.IGNORECASE)  # and no scheme
CAMERA = re.compile(r"camera(?::(\d+))?|/dev/video(\d+)")


def is_address(text: str) -> bool:
    """Whether it names a stream or a camera. A file of that name comes first."""
    if os.path.isfile(text) or os.path.isdir(text):  # noqa: PTH112, PTH113
        return False
    return bool(_URL.match(text) or _LOGIN.match(text) or CAMERA.fullmatch(text))


def public(address: str) -> str:
    """Without the login and the query. Some cameras take the password in the path, as `key=value`, so that goes too."""
    scheme = found[0].strip() if (found := _URL.match(address)) else ""
    rest = address.strip().removeprefix(scheme)
    # An @ after the host is either in the password or in the query. Then neither side of it is safe to show.
    if re.search(r"[?=].*@", rest) and not re.fullmatch(r"[^/@?]*@[^@]*", rest):
        return f"{scheme}..."
    return scheme + re.sub(r"[?#;].*|(^|(?<=/))[^/?]*=.*", "", rest.rpartition("@")[2], flags=re.DOTALL)
