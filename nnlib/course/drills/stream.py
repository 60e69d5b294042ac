"""Random choices that depend on SHA-256 alone, and so are the same everywhere and for good."""

import hashlib
import json
from collections.abc import Sequence
from typing import TypeVar

Option = TypeVar("Option")


class Stream:
    def __init__(self, *key: str | int) -> None:
        self.state = json.dumps(key).encode("ascii")

    def pick(self, options: Sequence[Option]) -> Option:
        self.state = hashlib.sha256(self.state).digest()
        return options[int.from_bytes(self.state, "big") % len(options)]

    def shuffle(self, options: Sequence[Option]) -> list[Option]:
        left = list(options)
        return [left.pop(self.pick(range(len(left)))) for _ in options]
