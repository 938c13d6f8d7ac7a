"""An extension for `verify`'s kernel, which tells it the values to keep out of its report."""

from typing import Any

from ..runtime.api import revealed_secrets

MEDIA_TYPE = "application/vnd.nbpipes.secrets+json"


def load_ipython_extension(shell: Any) -> None:
    told: set[str] = set()

    def tell(result: Any) -> None:
        is_nested = not (result and result.info.store_history)  # %%capture would keep the message
        if not is_nested and (new := {*revealed_secrets.values()} - told):
            told.update(new)
            shell.display_pub.publish({MEDIA_TYPE: sorted(new)})

    shell.events.register("post_run_cell", tell)
