"""Compares cells' outputs, leaving out what differs between any two runs."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..runtime.record import digest_of

Outputs = dict[int, list[Any]]  # in nbformat's shape, by cell number

_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}\b")
_MAGICS_SAY = re.compile(r"%\w+ was skipped: |Skipped \S+: |Stopped[:.]")
_TIMING = re.compile(r"CPU times: |Wall time: |.* per loop \(mean ")


def as_lines(outputs: Sequence[Any], folder: str) -> list[str]:
    """Standard error is left out: a warning shows once in each process."""
    printed = "".join(each["text"] for each in outputs if each.get("name") == "stdout")
    shown = (line for each in outputs if "data" in each for line in _shown(each["data"]))
    return [
        _ADDRESS.sub("0x…", line).replace(folder, ".")
        for line in (*printed.splitlines(), *shown)
        if not _MAGICS_SAY.match(line) and not _TIMING.match(line)
    ]


def _shown(data: dict[str, Any]) -> Iterator[str]:
    text = data.get("text/plain", "")
    if text.startswith("<IPython.core.display."):
        text = data.get("text/html") or data.get("text/markdown") or text
    yield from text.splitlines()
    if picture := data.get("image/png") or data.get("image/jpeg"):
        yield f"[picture {digest_of(picture.strip().encode())[:8]}]"


def really_differs(references: Sequence[list[str]], pipelines: Sequence[list[str]]) -> bool:
    """Whether the runs of the pipeline disagree with something that all plain runs agree on."""
    first = references[0]
    if any(lines in references for lines in pipelines):
        return False
    if all(lines == first for lines in references):
        return True
    if any(len(lines) != len(first) for lines in references):
        return False
    if all(len(lines) != len(first) for lines in pipelines):
        return True
    # In a cell that varies, a line can agree by chance, so it must be steady on both sides.
    plain, piped = zip(*references, strict=True), zip(*pipelines, strict=False)
    pairs = zip(map(set, plain), map(set, piped), strict=False)
    return any(len(one) == len(other) == 1 and one != other for one, other in pairs)
