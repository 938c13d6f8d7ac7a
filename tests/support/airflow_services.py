"""The Airflow environments that `make` installs, and a PostgreSQL server for them."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.programs import require, unavailable

from nbpipes.remote.scratch import free_port

ENVIRONMENTS = Path(__file__).parents[2] / ".envs"


def airflow_program(version, name="airflow"):
    """A program of the environment that has Airflow 2 or 3, and no nbpipes."""
    path = ENVIRONMENTS / f"airflow{version}" / "bin" / name
    if not path.exists():
        unavailable(f"{path} is missing: run `make environments`")
    return path


class Postgres:
    def __init__(self, programs, port):
        self._client = ["-h", "127.0.0.1", "-p", str(port), "-U", "airflow"]
        self._programs = programs
        self._port = port

    def is_ready(self):
        return subprocess.run([self._programs / "pg_isready", "-q", *self._client]).returncode == 0

    def database(self, name, version):
        """Create a database, and return its URL for that version of Airflow."""
        subprocess.run([self._programs / "createdb", *self._client, name], check=True)
        driver = "psycopg2" if version == 2 else "psycopg"
        return f"postgresql+{driver}://airflow@127.0.0.1:{self._port}/{name}"


def _search_path():
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return os.pathsep.join([*debian, os.environ["PATH"]])


def has_postgres():
    return shutil.which("initdb", path=_search_path()) is not None


@contextmanager
def postgres_server():
    programs = Path(require("initdb", _search_path())).parent
    folder, port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    if user:
        shutil.chown(folder, user)
    options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
    setup = ["-D", "data", "-U", "airflow", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
    subprocess.run([programs / "initdb", *setup], check=True, **options)
    serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F", "-N", "300"]
    process = subprocess.Popen([programs / "postgres", *serve], stderr=subprocess.STDOUT, **options)
    try:
        server = Postgres(programs, port)
        while not server.is_ready():
            assert process.poll() is None, "PostgreSQL did not start"
            time.sleep(0.1)
        yield server
    finally:
        process.send_signal(signal.SIGQUIT)
        process.wait()
        shutil.rmtree(folder)
