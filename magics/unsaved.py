"""What the kernel has seen of the open notebook since its file was last saved."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell

from nbpipes.model import Cell, Notebook

from .frontend import current_request, notebook_path
from .hooks import add_listener

Stamp = tuple[Path, int, int] | None


def stamp(path: Path | None) -> Stamp:
    """What changes whenever the file is written."""
    try:
        return (path, (status := path.stat()).st_mtime_ns, status.st_size) if path else None
    except OSError:
        return None


class UnsavedCells:
    """Each save empties it, so the file has the last word and no cell lingers as a ghost."""

    def __init__(self, shell: InteractiveShell, undo: ExitStack) -> None:
        self._shell = shell
        self._stamp: Stamp = None
        self._ran: dict[str, str] = {}  # source by the front end's cell id, the latest last
        self._deleted: set[str] = set()
        self._note_request()
        add_listener(shell, undo, "pre_run_cell", self._note_request)

    def _note_request(self, info: object = None) -> None:
        request = current_request(self._shell)
        if request.cell_id:
            self._forget_if_saved(notebook_path(self._shell))
            for cell_id in (*request.deleted_cells, request.cell_id):
                self._ran.pop(cell_id, None)
            self._deleted = self._deleted.union(request.deleted_cells) - {request.cell_id}
            self._ran[request.cell_id] = request.source

    def _forget_if_saved(self, path: Path | None) -> None:
        if (now := stamp(path)) != self._stamp:
            self._stamp, self._ran, self._deleted = now, {}, set()

    def disagreements(self, saved: Notebook) -> Iterator[str]:
        """Each way in which the file is known to be behind the notebook on the screen."""
        self._forget_if_saved(saved.path)
        sources = {cell.source.strip() for cell in saved.cells}
        asking = current_request(self._shell).cell_id
        for cell_id, source in self._ran.items():
            lines = source.strip().replace("\r\n", "\n").split("\n")
            is_only_the_command = cell_id == asking and len(lines) == 1
            if "\n".join(lines) not in sources and any(lines) and not is_only_the_command:
                yield f"the cell that starts with `{lines[0]}` ran with different text"
        for cell in saved.cells:
            if cell.id in self._deleted:
                yield f"its cell {cell.number} has been deleted"

    def applied_to(self, saved: Notebook) -> Notebook:
        """The best guess at the notebook on the screen. A new cell follows the one run before."""
        self._forget_if_saved(saved.path)
        cells = [cell for cell in saved.cells if cell.id not in self._deleted]
        ids_are_the_files = any(cell.id in self._ran for cell in cells)
        place = len(cells) - 1
        for cell_id, source in self._ran.items():
            found = _place_of(cells, cell_id, source, by_text=not ids_are_the_files)
            if found is None:
                cells.insert(place := place + 1, Cell(cell_id, 0, "code", source))
            else:
                cells[place := found] = replace(cells[found], source=source)
        numbered = (replace(cell, number=number) for number, cell in enumerate(cells, 1))
        return replace(saved, cells=tuple(numbered))


def _place_of(cells: list[Cell], cell_id: str, source: str, *, by_text: bool) -> int | None:
    if not by_text:
        return next((place for place, cell in enumerate(cells) if cell.id == cell_id), None)
    wanted = _identity(source)
    return next(
        (place for place, cell in enumerate(cells) if _identity(cell.source) == wanted), None
    )


def _identity(source: str) -> list[str]:
    """A task's cell is known by its magic and name, and any other by all of its text."""
    words = source.split()
    return words[:2] if source.startswith(("%%pipeline_task", "%%pipeline_operator")) else words
