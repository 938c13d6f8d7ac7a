"""The base error, and the errors of a running task."""


class NbpipesError(Exception):
    """The base of every error that nbpipes raises."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through our own code.
        return str(self).splitlines()


class HandOverError(NbpipesError):
    """Going on could give another result than Run All. The message says why, and the fix."""


class StoreError(NbpipesError):
    """The store cannot be reached, or holds something that must not be loaded."""
