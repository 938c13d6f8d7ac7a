"""The notebooks that tests/airflow runs, by DAG id. WHEEL stands for `write_wheel`'s result."""

import zipfile

DEFAULTS = """\
code = "007"
text = "{{ ds }} 'é'\\n"
day = date(2027, 1, 31)
window = (1, (2, 3.0))
limit = 1e999
ratio = 1.0
lookup = {2: "b", 1: "a"}
order = {"zebra": 1, "ant": 2}
nothing = None"""

PRINT_DATES = """\
%%pipeline_task show
run = nbpipes.context
print(run.ds, run.logical_date, run.data_interval_start, run.data_interval_end, sep="|")"""

READ_SECRETS = """\
from airflow.providers.common.compat.sdk import BaseHook, Variable
print(Variable.get("export_colour"), Variable.get("export_absent", "fallback"))
connection = BaseHook.get_connection("export_db")
print(connection.host, connection.port, connection.extra_dejson, connection.password[::-1])
print(connection.password, nbpipes.secret("export_hidden"), len(nbpipes.secret("export_hidden")))
url = f"db://{connection.password}@host?{nbpipes.secret('export_hidden')}"
"""

SCENARIOS = {
    "export_params": [
        "from datetime import date",
        f"%%pipeline_params\n{DEFAULTS}",
        "%%pipeline_task show\n"
        "print(repr([code, text, day, window, limit, ratio, lookup, order, nothing]))",
    ],
    "export_backfill": [
        "%pipeline --schedule @daily --start-date 2024-03-01 --end-date 2024-03-02 --catchup"
        " --timezone Asia/Tokyo\nimport nbpipes",
        PRINT_DATES,
    ],
    "export_manual": ["%pipeline --schedule @yearly\nimport nbpipes", PRINT_DATES],
    "export_secrets": [
        "import nbpipes\n\n@nbpipes.task\ndef held():\n"
        "    print(url[::-1])\n    return {'url': url}",
        f"%%pipeline_task shell\n{READ_SECRETS}",
        f"%%pipeline_task kernel --kernel python3 --independent\n{READ_SECRETS}",
        "result = held()",
        "%%pipeline_operator echo BashOperator\nbash_command = f\"echo '{result['url']}'; echo\"",
    ],
    "export_failures": [
        "import os, time",
        "%%pipeline_task broken\nprint('so far')\nx = 1 / 0",
        "%%pipeline_task optional --when False\ny = x",
        "%%pipeline_task after --after optional\nprint('must not run')",
        "%%pipeline_task tidy --after broken --trigger-rule all_done\nprint('tidied')",
        "%%pipeline_task beyond --after broken tidy\nprint('must not run')",
        "%%pipeline_task silent --independent\nos._exit(0)",
        "%%pipeline_task slow --independent --timeout 20s\n"
        "print('pid', os.getpid(), 'waits')\ntime.sleep(600)",
    ],
    "export_alerts": [
        "%pipeline --email-on-failure team@example.com --on-failure alert --retries 1"
        " --retry-delay 0s\n"
        "import nbpipes\nhidden = nbpipes.secret('export_hidden')",
        "%%pipeline_task broken\nraise ValueError('<b>no</b> {{ rows }} ' + hidden)",
        "def alert(failure):\n"
        "    print('alerted about', failure['ti'].task_id, failure['try_number'], hidden[::-1])",
    ],
    "export_kill": [
        "import os, subprocess, time",
        "%%pipeline_task wait\nchild = subprocess.Popen(['sleep', '600'])\n"
        "print('pids', os.getpid(), child.pid)\ntime.sleep(600)",
    ],
    "export_gave_up": [
        "%%pipeline_task optional --when False\nx = 1",
        "%%pipeline_operator quit BashOperator --independent\nbash_command = 'exit 99'",
        "%%pipeline_task after --after optional quit\nprint('must not run')",
    ],
    "export_item_stops": [
        "%%pipeline_task each --map n=[1]\nimport nbpipes\nnbpipes.stop('enough')",
        "%%pipeline_operator fire BashOperator\nbash_command = 'true'",
    ],
    "export_limit": ["%%pipeline_task many --map n=range(129)\nprint(n)"],
    "export_reader": [
        "%pipeline --on-asset file:///export/a --on-any-asset file:///export/b file:///export/c\n"
        "import nbpipes",
        PRINT_DATES,
    ],
    "export_writer": ["%%pipeline_task write --outlet file:///export/a file:///export/c\nx = 1"],
    "export_requirements": [
        "import answer",
        "%%pipeline_task plain\nx = 20",
        "%%pipeline_task own --requirements 'WHEEL'\nprint(x + answer.REST)",
    ],
}


def write_wheel(folder):
    """A requirement that pip installs without an index."""
    path, info = folder / "answer-1-py3-none-any.whl", "answer-1.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("answer.py", "REST = 22")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"answer @ {path.as_uri()}"
