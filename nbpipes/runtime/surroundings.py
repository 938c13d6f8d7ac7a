"""What stored values may refer to in a shell, without holding it."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from . import api
from .errors import HandOverError
from .process.imports import imports
from .secret_forms import secret_forms
from .values.pickler import Surroundings

_SECRET = "secret:"
_VARIABLE = "variable:"
_CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN|_UR[LI]")
_SHORTEST_CREDENTIAL = 8


def surroundings_of(shell: Any, workdir: Path | None) -> Surroundings:
    environment, environment_read = dict(os.environ), set[str]()

    def placeholders() -> dict[str, str]:
        texts = {
            f"{_VARIABLE}{name}": environment[name]
            for name in sorted(filter(_CREDENTIAL.search, environment_read))
            if len(environment.get(name, "")) >= _SHORTEST_CREDENTIAL
        }
        for name, secret in api.revealed_secrets.items():
            # Forms that read the same go by the first one's name.
            forms = {text: form for form, text in reversed(secret_forms(secret).items()) if text}
            texts |= {f"{_SECRET}{name} ({form})": text for text, form in forms.items()}
        return texts | ({"workdir": str(workdir)} if workdir else {})

    def fill_in(placeholder: str) -> str:
        if placeholder.startswith(_VARIABLE):
            if (name := placeholder.removeprefix(_VARIABLE)) not in environment:
                raise HandOverError(
                    f"A task above made a setting from the environment variable {name}, whose "
                    "value is not stored.\n  Fix: set it here too."
                )
            return environment[name]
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
    return Surroundings(shell.user_ns, imports, fixtures, placeholders, fill_in, environment_read)
