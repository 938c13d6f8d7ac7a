"""Loads what a task started from in a past run into a live shell."""

import builtins
import pickle
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..export.manifest import setup_key
from ..export.notebooks import with_parameters
from ..model import Plan, PlannedTask
from ..runtime.inputs import Inputs, Unavailable
from ..runtime.job import Job
from ..runtime.lineage import Lineage
from ..runtime.manifest import Manifest
from ..runtime.store import RunStore
from ..runtime.surroundings import surroundings_of
from .history import local_store, runs_of_notebook, stored_defaults
from .local import stored_inputs
from .stage import sample_of, stage_export


def local_job(plan: Plan, run_id: str) -> Job:
    """The part of a job that the tasks of a local run shared."""
    facts = next(facts for run, facts in runs_of_notebook(plan) if run.run_id == run_id)
    params, context = stored_inputs(facts)
    given = stored_defaults(facts) | params  # the notebook's defaults may have changed since
    params = {
        each.name: given[each.name] for each in plan.pipeline.parameters if each.name in given
    }
    samples = {t.id: pickle.dumps(sample_of(t)) for t in plan.tasks if t.task.options.sample}
    return Job("", "", context, params, samples, store=local_store(plan).locate(""))


def inputs_of(plan: Plan, task: PlannedTask, job: Job, shell: Any) -> dict[str, object]:
    """The values by name. They are made in the shell's namespace, which is then put back."""
    with tempfile.TemporaryDirectory(prefix="nbpipes-") as export:
        stage_export(plan, Path(export))
        manifest = Manifest.load(export)
    run = RunStore.of(job, manifest)
    lineage = Lineage(manifest, job, run)
    workdir = Path.cwd() if run.storage.remote or manifest.workdir else run.local("work")
    inputs = Inputs(shell, surroundings_of(shell, workdir), manifest, job, run, lineage)
    inputs.heap.watching = False
    namespace, own = shell.user_ns, inputs.variables()
    vars(builtins)["_nbpipes"] = SimpleNamespace(param=job.params.get)
    try:
        for name in own:
            del namespace[name]
        for block in plan.prelude:
            exec(shell.transform_cell(with_parameters(plan, block)), namespace)
        inputs.adopt_prelude()
        for replay in task.replays:
            inputs.run_setup_cell(setup_key(replay))
        inputs.bind_for_task()
        values = {n: v for n, v in inputs.variables().items() if not isinstance(v, Unavailable)}
    finally:
        del vars(builtins)["_nbpipes"]
        for name in inputs.variables():
            del namespace[name]
        namespace.update(own)
    defaults = {parameter.name: parameter.default for parameter in plan.pipeline.parameters}
    return defaults | job.params | values
