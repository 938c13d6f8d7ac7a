"""Look for wrong results under random kills, and under many Airflow runs at once.

python scripts/soak.py local --runs 200
NBPIPES_AIRFLOW=.envs/airflow3/bin/airflow python scripts/soak.py airflow --runs 20
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil

from nbpipes.commands.planning import accepted, plan_notebook
from nbpipes.export import write_export
from nbpipes.remote.scratch import ScratchAirflow, find_airflow
from nbpipes.runner.report import ENDED

# Each task changes a value in place or appends to a file, so work done twice or half shows.
CELLS = [
    "%pipeline soak --retries 2 --retry-delay 1s\nimport numpy as np\nfrom pathlib import Path\n"
    "def note(name, word):\n    with open(name, 'a') as file:\n        print(word, file=file)",
    "%%pipeline_params\nseed = 0",
    "%%pipeline_task make\ngrid, steps = np.full(1_000_000, seed), ['make']\nnote('log.txt', seed)",
    "%%pipeline_task change\ngrid += 1\nsteps.append('change')\nnote('log.txt', 'change')",
    "%%pipeline_task each --map n=[1, 2]\nparts = int(grid.sum()) * n\nnote(f'{n}.txt', seed * n)",
    "%%pipeline_task report --after each\n"
    "words = [path.read_text().split() for path in sorted(Path().glob('*.txt'))]\n"
    "note('result', [parts, steps, words])",
]


def is_right(workdir: str | None, seed: int) -> bool:
    total = (seed + 1) * 1_000_000
    words = [[str(seed)], [str(seed * 2)], [str(seed), "change"]]
    expected = f"{[[total, total * 2], ['make', 'change'], words]}\n"
    return Path(workdir or "", "result").read_text() == expected


def start(notebook: Path, *options: str) -> psutil.Popen:
    command = [sys.executable, "-m", "nbpipes", "run", notebook, "--json", *options]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def kill_one(run: psutil.Popen, chance: random.Random) -> str | None:
    """SIGKILL to the run's own process, or to one of those below it. None if it had ended."""
    whole = chance.random() < 0.25
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            below = [each for each in run.children(recursive=True) if each.name() != "sh"]
            if whole or below:
                (run if whole else chance.choice(below)).kill()
                return "killed the run's process" if whole else "killed a process below it"
        time.sleep(0.005)
    return None


def strays(store: str) -> int:
    def count() -> int:
        found = psutil.process_iter(["environ"])
        ours = (
            each for each in found if (each.info["environ"] or {}).get("NBPIPES_STORE") == store
        )
        return sum(each.pid != os.getpid() for each in ours)

    deadline = time.monotonic() + 10
    while (left := count()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return left


def soak_locally(notebook: Path, runs: int, chance: random.Random) -> Counter[str]:
    counts = Counter({"wrong results": 0, "processes left": 0})
    began = time.monotonic()
    start(notebook).communicate()
    span = time.monotonic() - began
    seed = 0
    while counts["runs with a kill"] < runs:
        seed += 1
        began, run = time.monotonic(), start(notebook, "-p", f"seed={seed}")
        time.sleep(chance.uniform(0.2, 1) * span)
        killed, answer = kill_one(run, chance), run.communicate()[0]
        if not killed and run.returncode == 0:
            span = min(span, time.monotonic() - began) * 0.9
            counts["wrong results"] += not is_right(json.loads(answer)["workdir"], seed)
            continue
        counts.update(["runs with a kill", killed or "failed unprovoked"])
        if run.returncode == 0:
            counts["succeeded at once or by a retry"] += 1
            span = 0.8 * span + 0.2 * min(time.monotonic() - began, 1.2 * span)
        counts["processes left"] += strays(os.environ["NBPIPES_STORE"])
        if run.returncode:
            # Killed before it began, it has no run of its own, and the one before it is resumed.
            answer = (run := start(notebook, "--resume", "-p", f"seed={seed}")).communicate()[0]
            counts["never succeeded" if run.returncode else "succeeded by --resume"] += 1
        if run.returncode or not is_right(json.loads(answer)["workdir"], seed):
            counts["wrong results"] += not run.returncode
            print(f"Run {seed}: {answer.decode()}", file=sys.stderr)
    return counts


def soak_airflow(notebook: Path, runs: int) -> Counter[str]:
    limits = {f"AIRFLOW__CORE__MAX_ACTIVE_{what}_PER_DAG": str(runs) for what in ("RUNS", "TASKS")}
    server = ScratchAirflow(find_airflow(), notebook.parent / "airflow", environment=limits)
    export = write_export(accepted(plan_notebook(notebook)), server.dags)
    counts = Counter({"wrong results": 0})
    with server:
        server.wait_until_parsed(export)
        airflow = server.client
        run_ids = [airflow.trigger("soak", {"seed": seed}) for seed in range(runs)]
        airflow.unpause("soak")

        def have_ended() -> bool:
            found = airflow.api.pages("dags/soak/dagRuns", "dag_runs")
            states = Counter(run["state"] for run in found)
            counts["most runs at once"] = max(counts["most runs at once"], states["running"])
            return states.keys() <= set(ENDED)

        server.wait_for("the runs", have_ended, seconds=3600)
        for seed, run_id in enumerate(run_ids):
            report = airflow.with_outcomes(airflow.report("soak", run_id))
            counts["succeeded" if report.state == "success" else "never succeeded"] += 1
            counts["wrong results"] += report.state == "success" and not is_right(
                report.workdir, seed
            )
            counts["task attempts"] += sum(
                i["try_number"] for i in airflow.instances("soak", run_id)
            )
        for retried in sorted(server.home.glob("logs/**/attempt=2.log")):
            first = retried.with_name("attempt=1.log")
            why = first.read_text()[-1500:] if first.exists() else "It wrote no log."
            print(f"Retried after {first}:\n{why}", file=sys.stderr)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", choices=["local", "airflow"])
    parser.add_argument("--runs", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1, help="for the kills")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="nbpipes-soak-") as folder:
        os.environ["NBPIPES_STORE"] = f"{folder}/store"
        cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells), notebook := Path(folder, "soak.ipynb")
        )
        if options.where == "local":
            counts = soak_locally(notebook, options.runs, random.Random(options.seed))
        else:
            counts = soak_airflow(notebook, options.runs)
    for what, count in sorted(counts.items()):
        print(f"{count:5}  {what}")
    return int(any(counts[each] for each in ("wrong results", "never succeeded", "processes left")))


if __name__ == "__main__":
    sys.exit(main())
