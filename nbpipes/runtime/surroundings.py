"""What stored values may refer to in a shell, without holding it."""

import sys
from pathlib import Path
from typing import Any

from . import api
from .process.imports import imports
from .secret_forms import secret_forms
from .values.pickler import Surroundings

_SECRET = "secret:"


def surroundings_of(shell: Any, workdir: Path | None) -> Surroundings:
    def placeholders() -> dict[str, str]:
        texts: dict[str, str] = {}
        for name, secret in api.revealed_secrets.items():
            # Forms that read the same go by the first one's name.
            forms = {text: form for form, text in reversed(secret_forms(secret).items()) if text}
            texts |= {f"{_SECRET}{name} ({form})": text for text, form in forms.items()}
        return texts | ({"workdir": str(workdir)} if workdir else {})

    def fill_in(placeholder: str) -> str:
        if not placeholder.startswith(_SECRET):
            return str(workdir)
        name, _, form = placeholder.removeprefix(_SECRET).removesuffix(")").rpartition(" (")
        return secret_forms(api.secret(name))[form]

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
