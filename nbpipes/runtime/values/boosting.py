"""The native data sets of XGBoost and LightGBM."""

from importlib import import_module
from typing import Any

from .definitions import reduce_plain_instance
from .files import scratch_file
from .kinds import MERGE, Reduction, Unstorable


def reduce_matrix(matrix: Any) -> Reduction:
    if type(matrix).__name__ != "DMatrix":
        raise Unstorable(f"it is a {type(matrix).__name__}, which XGBoost cannot save", MERGE)
    with scratch_file("matrix") as file:
        matrix.save_binary(file)
        return _load_matrix, (file.read_bytes(),)


def _load_matrix(content: bytes) -> Any:
    with scratch_file("matrix") as file:
        file.write_bytes(content)
        return import_module("xgboost").DMatrix(file, silent=True)


def reduce_dataset(dataset: Any) -> Reduction:
    """Training builds its bins in native memory, and by default frees the data."""
    if dataset._handle is None:
        return reduce_plain_instance(dataset)
    with scratch_file("dataset") as file:
        dataset.save_binary(file)
        state = {name: value for name, value in vars(dataset).items() if name != "_handle"}
        return _load_dataset, (file.read_bytes(), dataset.params), state


def _load_dataset(content: bytes, params: dict[str, Any]) -> Any:
    with scratch_file("dataset") as file:
        file.write_bytes(content)
        return import_module("lightgbm").Dataset(file, params=params).construct()
