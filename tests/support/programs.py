"""System programs that tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skip on a developer's machine, but fail in CI, where everything must run."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require(program, path=None):
    return shutil.which(program, path=path) or unavailable(f"{program} is not installed")
