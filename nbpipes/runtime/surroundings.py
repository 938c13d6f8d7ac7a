"""What stored values may refer to in a shell, without holding it."""

import sys
from pathlib import Path
from typing import Any

from . import api
from .process.imports import imports
from .values.pickler import Surroundings

_SECRET = "secret:"


def surroundings_of(shell: Any, workdir: Path | None) -> Surroundings:
    def placeholders() -> dict[str, str]:
        texts = {_SECRET + name: text for name, text in api.revealed_secrets.items() if text}
        return texts | ({"workdir": str(workdir)} if workdir else {})

    def fill_in(name: str) -> str:
        return api.secret(name.removeprefix(_SECRET)) if name.startswith(_SECRET) else str(workdir)

    fixtures = {
        "namespace": shell.user_ns,
        "module": shell.user_module,
        "shell": shell,
        "nbpipes": sys.modules.get("nbpipes", api),
        "context": api.context,
        "stdout": sys.stdout,
        "stderr": sys.stderr,
    }
    return Surroundings(shell.user_ns, imports, fixtures, placeholders, fill_in)
