"""The names that stay beside the notebook, for the run to check paths that only it knows."""

import glob
import posixpath
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice

from .files import folders_above, is_relative
from .folder import Folder, is_credential
from .library import listed

MOST_NAMES = 1_000


def names_left_behind(folder: Folder, copied: Iterable[str], written: Collection[str]) -> list[str]:
    """A folder of which nothing is copied stands for all that is in it."""
    inside = [path for path in copied if is_relative(path) and not path.startswith("..")]
    present = {"", *inside, *(above for path in inside for above in folders_above(path))}
    made = {*written, *(above for path in written for above in folders_above(path))}
    patterns = [path for path in made if "*" in path]

    def missing() -> Iterator[str]:
        for parent in sorted(filter(folder.has_folder, present - {"."})):
            for name in sorted(glob.glob("*", root_dir=folder.path / parent)):
                path = posixpath.join(parent, name)
                if path in present or path in made or name.endswith(".ipynb"):
                    continue
                is_made = any(fnmatchcase(path, pattern) for pattern in patterns)
                if not (is_made or is_credential(path)) and folder.has_content(path):
                    yield path

    return list(islice(missing(), MOST_NAMES))


def is_project_file(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return any(fnmatchcase(name, pattern) for pattern in listed("project_files"))
