"""Compares cells' outputs, leaving out what differs between any two runs."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..runtime.executed import Secrets
from ..runtime.record import digest_of

Outputs = dict[int, list[Any]]  # in nbformat's shape, by cell number

_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}\b")
_GENERATED_ID = re.compile(r"\bT_[0-9a-f]{5}|[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}")
_SAYS_NOTHING = re.compile(r"<IPython\.core\.display\..*|<[\w.]+( object)? at 0x[0-9a-f]+>")
_CHART = re.compile(r"image/svg\+xml|application/(json|geo\+json|vnd\.(plotly|vega).*json)")
_MAGICS_SAY = re.compile(
    r"%\w+ was skipped: |Skipped \S+: (the branch above|it runs only|`.*` is false)|Stopped[:.]"
)
_WRITES_FILE = re.compile(r"^%%(writefile|file) ", re.MULTILINE)
# `df.info()` counts the table that an index builds at its first look-up, in whichever task.
_MEMORY_SIZE = re.compile(r"memory usage: [\d.]+\+? (bytes|[KMGT]B)$")
_TIMING = re.compile(r"CPU times: |Wall time: |.* per loop \(mean ")


def as_lines(outputs: Sequence[Any], source: str, folder: str, secrets: Secrets) -> list[str]:
    """Standard error is left out: a warning shows once in each process."""
    printed = secrets.hide(
        "".join(each["text"] for each in outputs if each.get("name") == "stdout")
    )
    if _WRITES_FILE.search(source):  # a pipeline starts without the copy that an earlier run left
        printed = re.sub(r"^Overwriting ", "Writing ", printed)
    displayed = (secrets.hide(each["data"]) for each in outputs if "data" in each)
    shown = (line for data in displayed for line in _shown(data))
    return [
        _ADDRESS.sub("0x…", line).replace(folder, ".")
        for line in (*printed.splitlines(), *shown)
        if not any(noise.match(line) for noise in (_MAGICS_SAY, _MEMORY_SIZE, _TIMING))
    ]


def _shown(data: dict[str, Any]) -> Iterator[str]:
    text = data.get("text/plain", "")
    if _SAYS_NOTHING.fullmatch(text):
        text = _GENERATED_ID.sub("…", data.get("text/html") or data.get("text/markdown") or text)
    yield from text.splitlines()
    if picture := data.get("image/png") or data.get("image/jpeg"):
        yield f"[picture {digest_of(picture.strip().encode())[:8]}]"
    else:
        for kind in sorted(filter(_CHART.fullmatch, data)):
            content = _GENERATED_ID.sub("…", json.dumps(data[kind], sort_keys=True))
            yield f"[{kind} {digest_of(content.encode())[:8]}]"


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
