"""Put edited cells back into a notebook's file, with its outputs and metadata as they were."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ..model import Notebook
from ..reading.files import Document, is_percent
from ..reading.names import Namer

_LOAD = "%load_ext nbpipes"
_LOADS = re.compile(r"^[ \t]*%(?:re)?load_ext +nbpipes\b", re.MULTILINE)
_SPLITS_ITSELF = re.compile(r"^%pipeline_split *(?: [-#].*)?$\n?", re.MULTILINE)


def with_sources(document: Document, notebook: Notebook, sources: Mapping[str, str]) -> Document:
    """The document with new sources, by cell id, and with nbpipes loaded before any of them."""
    has_ids = document.get("nbformat_minor", 0) >= 5
    entries = [
        entry
        | ({"id": cell.id} if has_ids else {})
        | ({"source": sources[cell.id].splitlines(keepends=True)} if cell.id in sources else {})
        for entry, cell in zip(document["cells"], notebook.cells, strict=True)
    ]
    code = [cell for cell in notebook.cells if cell.kind == "code"]
    first = next((place for place, cell in enumerate(code) if cell.id in sources), None)
    if first is not None and not any(_LOADS.search(cell.source) for cell in code[:first]):
        own_id = {"id": Namer(cell.id for cell in notebook.cells).unique("load-nbpipes")}
        entries.insert(
            code[0].number - 1,
            {"cell_type": "code", "execution_count": None}
            | (own_id if has_ids else {})
            | {"metadata": {}, "outputs": [], "source": [_LOAD]},
        )
    return document | {"cells": entries}


def without_split_lines(document: Document) -> Document:
    """Under Run All, the `%pipeline_split` that made a notebook would split it once more."""
    entries = []
    for entry in document["cells"]:
        rest, found = _SPLITS_ITSELF.subn("", "".join(entry.get("source") or ""))
        if not found or entry["cell_type"] != "code":
            entries.append(entry)
        elif rest.strip():
            entries.append(
                entry | {"source": rest.rstrip().splitlines(keepends=True), "outputs": []}
            )
    return document | {"cells": entries}


def serialize(document: Document, path: Path) -> bytes:
    """The file's bytes, in the format that its name asks for."""
    if is_percent(path):
        import jupytext
        import nbformat

        text = jupytext.writes(nbformat.v4.to_notebook_json(document), fmt="py:percent")
    else:
        text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
    # Half of a surrogate pair, which outputs can hold, goes back to being a JSON escape.
    return str(text).encode(errors="backslashreplace")
