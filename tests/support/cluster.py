"""Airflow 3 with CeleryExecutor, PostgreSQL, Redis, two separate workers and an S3 server."""

import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import boto3
import psutil
import psycopg
from moto.server import ThreadedMotoServer
from support.airflow import Airflow
from support.airflow_services import postgres_server
from support.programs import require

from nbpipes.remote.scratch import free_port

BUCKET = "values"
KEY, SECRET = "tester", "not-a-real-key"


def s3_environment(endpoint, key=KEY):
    """Under these, no S3 client looks for a server or for credentials anywhere else."""
    return {
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
    }


@contextmanager
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        client = boto3.session.Session(KEY, SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=endpoint
        )
        client.create_bucket(Bucket=BUCKET)
        yield client
    finally:
        server.stop()


@contextmanager
def redis_server(folder):
    port = free_port()
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.kill()


class Cluster(Airflow):
    """Each worker serves the queue of its name, and the default one."""

    def start_worker(self, name):
        home = self.home / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        own = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "AIRFLOW_HOME": str(home / "airflow"),
            "XDG_CACHE_HOME": str(home / "cache"),
            "XDG_STATE_HOME": "",
            "NBPIPES_STORE": "",
            "WORKER": name,
        }
        options = ["--skip-serve-logs", "--without-mingle", "--without-gossip", "-c", "2"]
        named = ["-H", f"{name}@localhost", "-q", f"{name},default", "--pid", f"{home}/pid"]
        self.workers[name] = self.serve(name, "celery", "worker", *options, *named, environment=own)

    def kill_worker(self, name):
        """As when its machine is lost: nothing of it gets to say goodbye."""
        worker = psutil.Process(self.workers.pop(name))
        for process in [worker, *worker.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.stop(name)
        # A short time-out for heartbeats would also fail the healthy tasks of a busy machine.
        url = self.environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"].replace("+psycopg", "")
        with psycopg.connect(url) as database:
            database.execute(
                "UPDATE task_instance SET last_heartbeat_at = now() - interval '1 hour' "
                "WHERE state = 'running' AND queue = %s",
                [name],
            )


@contextmanager
def started_cluster(home):
    with ExitStack() as stack:
        postgres, s3 = stack.enter_context(postgres_server()), stack.enter_context(s3_server())
        settings = {
            "CORE__EXECUTOR": "CeleryExecutor",
            "CELERY__BROKER_URL": stack.enter_context(redis_server(home)),
            "CELERY__OPERATION_TIMEOUT": "120",  # a busy machine needs more than its one second
            "CORE__DAGS_FOLDER": str(home / "dags"),
            "LOGGING__BASE_LOG_FOLDER": str(home / "logs"),
            "API_AUTH__JWT_SECRET": os.urandom(32).hex(),
            "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "1",
        }
        # Nothing listens at this endpoint, so only the connection leads to the store.
        environment = s3_environment(f"http://127.0.0.1:{free_port()}", key="not-the-connections")
        environment |= {f"AIRFLOW__{name}": value for name, value in settings.items()}
        cluster = Cluster(
            3, home, database=postgres.database("cluster", 3), environment=environment
        )
        cluster.s3, cluster.workers = s3, {}
        stack.enter_context(cluster)
        for name in ("left", "right"):
            cluster.start_worker(name)
        extra = {"endpoint_url": s3.meta.endpoint_url, "region_name": "us-east-1"}
        cluster.set_connection("store", "aws", extra, login=KEY, password=SECRET)
        yield cluster
