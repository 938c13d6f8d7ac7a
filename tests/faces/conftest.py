from support.jupyter import browser, jupyter_server, open_notebook  # noqa: F401
