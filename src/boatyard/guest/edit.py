"""Replacing text in a file's bytes. Whatever the edit does not change stays exactly as it was."""

import re
from codecs import BOM_UTF8
from difflib import SequenceMatcher, get_close_matches, unified_diff
from pathlib import Path

from . import files
from .output import Clip, text
from .protocol import Message

NEWLINE = rb"(?:\r\n|(?<!\r)\n)"


def edit(path: Path, old: str, new: str, replace_all: bool) -> Message:
    before = files.load(path)
    after, replacements = replace(before, old.encode(), new.encode(), replace_all)
    files.save(path, after)
    return {"kind": "edit", "path": str(path), "replacements": replacements, "diff": _diff(before, after)}


def replace(data: bytes, old: bytes, new: bytes, replace_all: bool) -> tuple[bytes, int]:
    """A newline in `old` matches either kind of line ending, unless `old` spells out its carriage returns."""
    if old == new:
        raise ValueError("`old` and `new` are the same, so there is nothing to change.")
    if data.startswith(BOM_UTF8):
        body, count = replace(data[3:], old.removeprefix(BOM_UTF8), new.removeprefix(BOM_UTF8), replace_all)
        return BOM_UTF8 + body, count
    if not old:
        raise ValueError("`old` is empty. Give the text to replace, or use write_file for a whole file.")

    pattern = re.compile(re.escape(old) if b"\r" in old else NEWLINE.join(map(re.escape, old.split(b"\n"))))
    if not (first := pattern.search(data)):
        raise ValueError(f"`old` was not found, and the file is unchanged. {_explain_miss(data, old)}")
    if not replace_all and (second := pattern.search(data, first.start() + 1)):
        matches = [first, *pattern.finditer(data, second.start())]
        lines = ", ".join(str(_line_at(data, match.start())) for match in matches[:20])
        raise ValueError(
            f"`old` occurs {len(matches)} times (lines {lines}), and the file is unchanged. "
            "Add surrounding lines to pick one, or set replace_all."
        )
    if b"\r" in old + new or b"\r\n" not in data or b"\n" not in new:
        return pattern.subn(lambda _: new, data)
    return pattern.subn(lambda match: _with_local_endings(match, old, new), data)


def _with_local_endings(match: re.Match[bytes], old: bytes, new: bytes) -> bytes:
    """`new`, where each line has the ending of the line that it replaces, and added ones copy the line before."""
    data = match.string
    nearest = at if (at := data.find(b"\n", match.end())) >= 0 else data.rfind(b"\n")
    endings = [*re.findall(NEWLINE, match[0]), b"\r\n" if data[nearest - 1 : nearest] == b"\r" else b"\n"]
    *lines, last = new.split(b"\n")
    blocks = SequenceMatcher(None, old.split(b"\n"), [*lines, last]).get_opcodes()
    kept = {b + i: endings[a + i] for _, a, a_end, b, b_end in blocks for i in range(min(a_end - a, b_end - b))}
    ending, ended = endings[0], []
    for number, line in enumerate(lines):
        ending = kept.get(number, ending)
        ended.append(line + ending)
    return b"".join(ended) + last


def _explain_miss(data: bytes, old: bytes) -> str:
    data, old = data.replace(b"\r\n", b"\n"), old.replace(b"\r\n", b"\n")
    if old in data:
        return "It has carriage returns where the file has none. Use plain newlines."
    if old.endswith(b"\n") and data.endswith(old[:-1]):
        return "The file has no newline at its end, but `old` ends with one. Leave it off."
    if re.match(rb" *\d+\t", old):
        return "It starts with a line number. Those come from read_file and are not in the file."
    if old.split() and (loose := re.search(rb"\s+".join(map(re.escape, old.split())), data)):
        found = data[data.rfind(b"\n", 0, loose.start()) + 1 : loose.end()]
        cause = "The file has different whitespace"
        if (b"\t" in found) != (b"\t" in old):
            theirs, ours = ("tabs", "spaces") if b"\t" in found else ("spaces", "tabs")
            cause = f"The file has {theirs} where `old` has {ours}"
        return f"{cause}, from line {_line_at(data, loose.start())}: {text(found[:1000])!r}"
    if "\ufffd".encode() in old:
        return "The file has bytes that are not UTF-8 there. Match only the text around them."
    lines = [text(line[:200]) for line in data.split(b"\n", 20_000)[:20_000]]
    absent = next((line for line in old.split(b"\n") if line.strip() not in data), None)
    if absent and (close := get_close_matches(text(absent[:200]), lines, n=1)):
        return f"Nothing has {text(absent[:200])!r}; the closest is line {lines.index(close[0]) + 1}: {close[0]!r}"
    return "Read the file again and copy the text exactly."


def _line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


def _diff(before: bytes, after: bytes) -> str:
    """The change as unified hunks. Only the region that differs goes to difflib, which is quadratic."""
    old, new = (text(data).replace("\r\n", "\n").removesuffix("\n").split("\n") for data in (before, after))
    start = max(0, _shared_lines(old, new) - 3)
    old, new = old[start:], new[start:]
    end = max(0, _shared_lines(old[::-1], new[::-1]) - 3)
    old, new = old[: len(old) - end], new[: len(new) - end]
    if len(old) + len(new) > 10_000:
        return "[the change is too wide to show]\n"
    clip = Clip()
    for line in list(unified_diff(old, new, lineterm=""))[2:]:
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line)
        clip.add(line.encode() + b"\n")
    return str(clip)


def _shared_lines(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
