from support.faces import cli, kernel  # noqa: F401
