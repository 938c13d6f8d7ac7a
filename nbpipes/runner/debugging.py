"""Loads what a task started from in a past run into a live shell."""

import builtins
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..export.manifest import setup_key
from ..export.notebooks import with_parameters
from ..model import Plan, PlannedTask
from ..runtime.inputs import Inputs
from ..runtime.job import Job
from ..runtime.lineage import Lineage
from ..runtime.manifest import Manifest
from ..runtime.store import RunStore
from ..runtime.surroundings import surroundings_of
from .stage import stage_export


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
        values = inputs.variables()
    finally:
        del vars(builtins)["_nbpipes"]
        for name in inputs.variables():
            del namespace[name]
        namespace.update(own)
    defaults = {parameter.name: parameter.default for parameter in plan.pipeline.parameters}
    return defaults | job.params | values
