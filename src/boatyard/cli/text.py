"""Text from models and repositories, made safe for a terminal."""

import re
import sys

COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without the characters that move the cursor, set the clipboard or reorder what is shown."""
    return CONTROLS.sub("\ufffd", re.sub(r"\r\n?", "\n", COLOURS.sub("", text)))


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
