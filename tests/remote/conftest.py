from support.faces import cli  # noqa: F401
