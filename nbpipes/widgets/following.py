"""The graph of a run that a cell waits for. Until the cell ends, no click reaches the kernel."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..model import Plan
from ..runner.report import RunReport
from .base import in_background
from .evidence import is_finished, log_ending
from .graph import Graph

SECONDS_BETWEEN_LOOKS = 1.0


@contextmanager
def following(plan: Plan) -> Iterator[Callable[[RunReport], None]]:
    graph, ended = Graph(plan), threading.Event()
    graph.show()
    in_background(lambda: _send_logs(graph, ended), graph.complain)
    try:
        yield graph.on_update
    except KeyboardInterrupt:
        if not (graph.report and is_finished(graph.report)):
            graph.say("Interrupted: the graph no longer follows this run.")
        raise
    finally:
        ended.set()


def _send_logs(graph: Graph, ended: threading.Event) -> None:
    """Send the end of each log that has grown, unasked."""
    sizes: dict[str, int] = {}
    while not ended.wait(SECONDS_BETWEEN_LOOKS):
        for task in graph.report.tasks if graph.report else ():
            for item, each in ((None, task), *enumerate(task.items)):
                with suppress(OSError):  # it is not written yet, or not on this machine
                    if each.log and (size := Path(each.log).stat().st_size) != sizes.get(each.log):
                        sizes[each.log] = size
                        about = {"task": task.id, "item": item, "text": log_ending(Path(each.log))}
                        graph.send({"action": "log", **about})
