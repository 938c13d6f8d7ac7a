"""Real JupyterLab and Notebook 7, on loopback, driven through the system's Chromium.

A `conftest.py` imports the fixtures `browser`, `jupyter_server` and `open_notebook`.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import nbformat
import pytest
import requests
from support.programs import require

from nbpipes.remote.scratch import free_port

FRONT_ENDS = ("lab", "notebook")
PATIENCE_MS = 60_000
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    # With autosave on, a test of unsaved edits could pass by luck.
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}


@dataclass(frozen=True)
class JupyterServer:
    url: str
    token: str
    root: Path

    def new_folder(self):
        return Path(tempfile.mkdtemp(prefix="work", dir=self.root))

    def api(self, method, route):
        headers = {"Authorization": f"token {self.token}"}
        return requests.request(method, f"{self.url}/api/{route}", headers=headers, timeout=30)


class OpenNotebook:
    """A notebook in a browser tab. Cells are counted from 0, and -1 is the last."""

    def __init__(self, page, path):
        self.page = page
        self.path = path

    def evaluate(self, body, argument=None):
        """Run JavaScript that sees `app`, the notebook's `panel` and `argument`."""
        return self.page.evaluate(
            f"""async argument => {{
                const app = window.jupyterapp, panel = app.shell.currentWidget;
                {body}
            }}""",
            argument,
        )

    def command(self, name, **arguments):
        self.evaluate("await app.commands.execute(...argument)", [name, arguments])

    def wait_until_idle(self):
        self.page.wait_for_function(
            """() => {
                const panel = window.jupyterapp?.shell.currentWidget;
                const kernel = panel?.sessionContext?.session?.kernel;
                return panel?.context?.isReady && kernel?.connectionStatus === "connected"
                    && kernel.status === "idle";
            }"""
        )

    def cell(self, index):
        """A Playwright locator."""
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def widget(self, index):
        return self.cell(index).locator(".nbp-frame")

    def sources(self):
        return [cell["source"] for cell in self._cells()]

    def wait_for_source(self, index, source):
        try:
            self.page.wait_for_function(
                """([index, source]) => window.jupyterapp.shell.currentWidget
                    .model.sharedModel.cells.at(index).getSource() === source""",
                arg=[index, source],
            )
        finally:
            assert self.sources()[index] == source

    def outputs(self, index):
        return self._cells()[index].get("outputs", [])

    def output_text(self, index):
        return "\n".join(map(_plain_text, self.outputs(index)))

    def edit(self, index, source):
        """Change a cell without saving."""
        self.evaluate(
            "panel.model.sharedModel.cells.at(argument[0]).setSource(argument[1])", [index, source]
        )

    def insert(self, index, source):
        self.evaluate(
            """panel.model.sharedModel.insertCell(argument[0], {
                cell_type: "code", source: argument[1], metadata: {trusted: true}})""",
            [index, source],
        )

    def delete(self, index):
        self._select(index)
        self.command("notebook:delete-cell")

    def run(self, index):
        self._select(index)
        self.command("notebook:run-cell")
        self.wait_until_idle()

    def start(self, index):
        """Run a cell without waiting for it."""
        self._select(index)
        self.evaluate("app.commands.execute('notebook:run-cell')")

    def run_all(self):
        self.command("notebook:run-all-cells")
        self.wait_until_idle()

    def restart_kernel(self):
        self.evaluate("await panel.sessionContext.restartKernel()")
        self.wait_until_idle()

    def save(self):
        self.evaluate("await panel.context.save()")

    def rename(self, name):
        self.evaluate("await panel.context.rename(argument)", name)
        self.path = self.path.with_name(name)

    def set_theme(self, theme):
        """`theme` is "Light" or "Dark". The server remembers it for later tests."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        self.page.wait_for_selector(
            f'body[data-jp-theme-name="JupyterLab {theme}"]', state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def _select(self, index):
        self.evaluate(
            """panel.content.deselectAll();
            const count = panel.content.widgets.length;
            panel.content.activeCellIndex = (argument + count) % count;""",
            index,
        )

    def _cells(self):
        return self.evaluate("return panel.model.toJSON().cells")


def _plain_text(output):
    if output["output_type"] == "error":
        return f"{output['ename']}: {output['evalue']}"
    return "".join(output.get("text") or output.get("data", {}).get("text/plain", ""))


def write_notebook(path, cells):
    """Each of `cells` is an nbformat cell, or the source of a code cell."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nodes = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=nodes, metadata={"kernelspec": kernel}), path)
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _private_environment(home):
    for plugin, values in SETTINGS.items():
        file = home / "settings" / f"{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    folders = {
        "IPYTHONDIR": "ipython",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    }
    return {**os.environ, **{name: str(home / folder) for name, folder in folders.items()}}


def _wait_until_up(server, process, log):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.api("GET", "status").raise_for_status()
            return
        except requests.RequestException:
            time.sleep(0.2)
    pytest.fail(f"Jupyter did not start:\n{log.read_text()}")


@pytest.fixture(scope="session")
def jupyter_server(tmp_path_factory):
    """One server with both front ends."""
    home, port = tmp_path_factory.mktemp("jupyter"), free_port()
    server = JupyterServer(
        f"http://127.0.0.1:{port}", secrets.token_hex(), tmp_path_factory.mktemp("notebooks")
    )
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0"),
        f"--ServerApp.root_dir={server.root}",
        f"--IdentityProvider.token={server.token}",
        *("--KernelManager.transport=ipc", f"--KernelManager.ip={home}/kernel"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        # These two would otherwise ask the internet.
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    log = home / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=_private_environment(home), stdout=output, stderr=output, cwd=home
        )
    try:
        _wait_until_up(server, process, log)
        yield server
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its event loop is in the way of other tests."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=require("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield chromium
        chromium.close()


@pytest.fixture
def open_notebook(browser, jupyter_server):
    """`open_notebook(cells or a path, front_end)` gives an `OpenNotebook` with an idle kernel.

    A path must lie in a `jupyter_server.new_folder()`. Other keywords go to `browser.new_page`.
    """
    pages, errors = [], []

    def open_one(notebook, front_end="lab", name="demo.ipynb", **page_options):
        if not isinstance(notebook, Path):
            notebook = write_notebook(jupyter_server.new_folder() / name, notebook)
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 1000}, **page_options})
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error.stack or ""))
        relative = quote(notebook.relative_to(jupyter_server.root).as_posix())
        # A workspace of its own, or Lab would reopen the notebooks of earlier tests.
        view = f"lab/workspaces/{secrets.token_hex(4)}/tree" if front_end == "lab" else "notebooks"
        page.goto(f"{jupyter_server.url}/{view}/{relative}?token={jupyter_server.token}")
        opened = OpenNotebook(page, notebook)
        opened.wait_until_idle()
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        return opened

    yield open_one
    for page in pages:
        page.close()
    for session in jupyter_server.api("GET", "sessions").json():
        jupyter_server.api("DELETE", f"sessions/{session['id']}")
    # The widgets' scripts have no address. Jupyter's own errors are not ours to mend.
    assert not [stack for stack in errors if "data:text/javascript" in stack or "blob:" in stack]
