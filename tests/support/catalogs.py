"""Small wheels, operator modules and a loopback file server."""

import io
import textwrap
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def operator_source(name, *parameters):
    signature = "".join(f"{parameter}, " for parameter in parameters)
    return (
        "from airflow.models import BaseOperator\n"
        f"class {name}(BaseOperator):\n"
        f"    def __init__(self, {signature}**kwargs):\n"
        "        super().__init__(**kwargs)\n"
        "    def execute(self, context): ...\n"
    )


def wheel_bytes(name, files, version="1.0"):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "".join(f"{path},,\n" for path in files),
    }
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, source in (files | metadata).items():
            archive.writestr(path, textwrap.dedent(source))
    return stream.getvalue()


def write_wheel(folder, name, files, version="1.0"):
    path = folder / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
    path.write_bytes(wheel_bytes(name, files, version))
    return path


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder


@contextmanager
def serving():
    """A server whose `pages` map a path to bytes, or to a function that writes the answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            length = int(self.headers.get("Content-Length", 0))
            server.requests.append((self.path, self.rfile.read(length)))
            page = server.pages.get(self.path)
            if callable(page):
                page(self)
            elif page is None:
                self.send_error(404)
            else:
                self.begin(len(page))
                self.wfile.write(page)

        do_POST = do_GET

        def begin(self, length=None):
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if self.path[-1] == "/" else "text/plain")
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.pages, server.requests, server.closing = {}, [], threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.handle_error = lambda *_: None  # clients hang up on purpose
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()
