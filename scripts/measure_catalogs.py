"""Measures the operator reader's speed on some wheels, and with --truth its accuracy."""

import argparse
import ast
import json
import os
import re
import statistics
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from nbpipes.catalog import open_catalogs
from nbpipes.model import OperatorSpec

ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def unzip_and_parse(wheels: list[str]) -> None:
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if re.search(r"/(operators|sensors|transfers)/.*\.py$", name):
                    ast.parse(archive.read(name))


def differences(truth: Path, operators: tuple[OperatorSpec, ...]) -> tuple[int, list[str]]:
    """How many operators the truth has, and the paths of those that were read otherwise."""
    read = {
        spec.path: (
            {parameter.name for parameter in spec.parameters if parameter.required},
            {parameter.name for parameter in spec.parameters if not parameter.required},
            set(spec.template_fields),
            spec.sensor,
        )
        for spec in operators
    }
    rows = json.loads(truth.read_bytes())["operators"]
    sets = ("required", "optional", "template_fields")
    wanted = {row["path"]: (*(set(row[key]) for key in sets), row["sensor"]) for row in rows}
    return len(wanted), [path for path in wanted if read.get(path) != wanted[path]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+")
    parser.add_argument("--truth", type=Path, help="The output of imported_operators.py.")
    options = parser.parse_args()

    def index() -> tuple[OperatorSpec, ...]:
        return open_catalogs(Path(os.environ["NBPIPES_CACHE"]), extra=options.wheels).operators

    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as os.environ["NBPIPES_CACHE"]:
            floor = seconds(lambda: unzip_and_parse(options.wheels))
            rounds.append((floor, seconds(index), seconds(index)))
            operators = index()
    floor, cold, cached = map(statistics.median, zip(*rounds, strict=True))
    print(f"unzip and parse {floor:.3f} s")
    print(f"index           {cold:.3f} s ({cold / floor:.2f} times that)")
    print(f"from the cache  {cached:.3f} s ({cached / floor:.2f} times that)")
    if options.truth:
        total, wrong = differences(options.truth, operators)
        print(f"exact           {total - len(wrong)} of {total}", *wrong, sep="\n  ")


if __name__ == "__main__":
    main()
