import json

import boto3
import pytest
from moto.server import ThreadedMotoServer
from support.airflow_notebooks import write_notebook


@pytest.fixture
def s3():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "tester", "aws_secret_access_key": "not-a-real-key"}
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
    client.create_bucket(Bucket="values")
    yield client
    server.stop()


def test_values_travel_through_a_store_that_a_connection_opens(airflow3, s3, tmp_path):
    extra = {"endpoint_url": s3.meta.endpoint_url, "region_name": "us-east-1"}
    airflow3.set_connection("export_s3", "aws", extra, login="tester", password="not-a-real-key")
    notebook = write_notebook(
        tmp_path / "export_remote.ipynb",
        "%pipeline --store s3://values/runs --store-connection export_s3",
        "%%pipeline_task start\nnumbers, none, note = [1, 2], [], 'kept'",
        "%%pipeline_task square --map n=numbers\nsquares = n * n",
        "%%pipeline_task empty --map m=none\nnothing = m",
        "%%pipeline_task optional --when False\nnote = 'changed'",
        "%%pipeline_operator echo BashOperator --result word\nbash_command = 'echo hello'",
        "%%pipeline_task show\nprint(squares, nothing, note, word)",
    )
    run = airflow3.run(notebook).succeeded()
    assert "[1, 4] [] kept hello" in run.log("show")
    key = run.xcom("show", "nbpipes")["notebook"].removeprefix("s3://values/")
    assert json.load(s3.get_object(Bucket="values", Key=key)["Body"])["nbformat"] == 4
    assert not (airflow3.store / "export_remote").exists()
