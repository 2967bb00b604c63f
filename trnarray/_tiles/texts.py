"""Long constants, which reach a kernel by their digest.

The launcher turns every constant into text on each launch, and prints it in its errors.
"""

import hashlib
import weakref

_BY_DIGEST: "weakref.WeakValueDictionary[str, Text]" = weakref.WeakValueDictionary()


class Text:
    """Content that `look_up` finds for as long as this object lives."""

    def __init__(self, content: str, digest: str) -> None:
        self.content, self.digest = content, digest


def publish(content: str) -> Text:
    """Return `content` with the digest to pass in its place."""
    digest = hashlib.sha256(content.encode()).hexdigest()[:32]
    return _BY_DIGEST.setdefault(digest, Text(content, digest))


def look_up(digest: str) -> str:
    """Return the content of a digest, while a kernel is traced."""
    return _BY_DIGEST[digest].content
