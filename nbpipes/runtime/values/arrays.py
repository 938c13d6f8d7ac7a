"""NumPy and pandas: views stay views, and what pandas only shares until a write comes apart."""

import mmap
import pickle
import sys
from typing import Any

from .kinds import ATOMS, Reduction

LARGE_BUFFER = 1 << 18  # from this size, a buffer is stored beside its pickle and mapped


def address_of(buffer: memoryview) -> int | None:
    numpy = sys.modules.get("numpy")
    return numpy and numpy.frombuffer(buffer, "u1").__array_interface__["data"][0]


def _root_of(array: Any) -> Any:
    root = base = array
    while (base := getattr(base, "base", None)) is not None:
        if isinstance(base, sys.modules["numpy"].ndarray):
            root = base
    return root


def _flat(array: Any) -> Any:
    """Its memory as one run, or None where it has gaps."""
    if not array.size or min(array.strides, default=0) < 0:
        return None
    expected = array.itemsize
    for stride, length in sorted(zip(array.strides, array.shape, strict=True)):
        if length > 1 and stride != expected:
            return None
        expected *= length
    return sys.modules["numpy"].asarray(array).ravel("K")


def reduce_array(array: Any, whole_text: bool) -> Reduction | None:
    """`whole_text` lets an array of strings and numbers skip the item-by-item hooks."""
    numpy = sys.modules["numpy"]
    kind, dtype = type(array), array.dtype
    if kind not in (numpy.ndarray, numpy.memmap) or (dtype.hasobject and dtype.kind != "O"):
        return None
    root = _root_of(array)
    layout = (array.shape, array.strides, dtype, array.flags.writeable)
    if root is not array and array.size and _flat(root) is not None:
        if dtype.hasobject == root.dtype.hasobject and (dtype == root.dtype or dtype.kind != "O"):
            offset = array.__array_interface__["data"][0] - root.__array_interface__["data"][0]
            return _make_view, (root, offset, *layout)
    if kind is numpy.memmap and isinstance(array.base, mmap.mmap) and array.mode != "c":
        mode = "r" if array.mode == "r" else "r+"
        order = "C" if array.flags.c_contiguous else "F"
        return numpy.memmap, (str(array.filename), dtype, mode, array.offset, array.shape, order)
    if (flat := _flat(array)) is None or not dtype.itemsize:
        return None
    if not dtype.hasobject:
        return _make_array, (pickle.PickleBuffer(flat.view("u1")), *layout)
    if whole_text and ATOMS.issuperset(map(type, items := flat.tolist())):
        return _make_text_array, (pickle.dumps(items, 5), *layout)
    return None


def _make_array(buffer: Any, shape: Any, strides: Any, dtype: Any, writeable: bool) -> Any:
    import numpy

    array = numpy.ndarray(shape, dtype, buffer, strides=strides)
    if array.nbytes < LARGE_BUFFER or (writeable and not array.flags.writeable):
        array = array.copy("K")
    array.flags.writeable = writeable
    return array


def _make_text_array(items: bytes, shape: Any, strides: Any, dtype: Any, writeable: bool) -> Any:
    import numpy

    array = numpy.ndarray(shape, dtype, strides=strides)
    array.ravel("K")[:] = pickle.loads(items)
    array.flags.writeable = writeable
    return array


def _make_view(
    root: Any, offset: int, shape: Any, strides: Any, dtype: Any, writeable: bool
) -> Any:
    import numpy

    flat = _flat(root)
    if dtype.hasobject:
        view = numpy.lib.stride_tricks.as_strided(flat[offset // flat.itemsize :], shape, strides)
    else:
        view = numpy.ndarray(shape, dtype, flat.view("u1"), offset, strides)
    if not writeable:
        view.flags.writeable = False
    return view


class SharedBlocks:
    """Under copy-on-write, pandas objects share memory and know it. Loaded, they would not know.

    So the first to be stored keeps the memory, with any NumPy views of it, and others copy.
    """

    def __init__(self) -> None:
        self._keepers: dict[int, tuple[object, object]] = {}

    def reduce_frame(self, frame: Any) -> Reduction | None:
        if not _copies_on_write():
            return None
        blocks = frame._mgr.blocks
        borrowed = [self._is_borrowed(frame, block, blocks[:i]) for i, block in enumerate(blocks)]
        if not any(borrowed):
            return None
        stand_in = frame.copy(deep=False)
        for block, is_borrowed in zip(stand_in._mgr.blocks, borrowed, strict=True):
            if is_borrowed:
                values = block.values
                block.values = values.copy("K") if hasattr(values, "strides") else values.copy()
        return tuple(stand_in.__reduce_ex__(5))

    def reduce_index(self, index: Any) -> Reduction | None:
        references = getattr(index, "_references", None)
        if references is None or not _copies_on_write() or self._keeps(index, references):
            return None
        return tuple(index.copy(deep=True).__reduce__())

    def _is_borrowed(self, frame: object, block: Any, earlier: Any) -> bool:
        if not self._keeps(frame, block.refs):
            return True
        values = block.values
        if not block.refs.has_reference():
            return False
        twins = [other.values for other in earlier if other.refs is block.refs]
        if type(values) is not sys.modules["numpy"].ndarray:
            return bool(twins)
        is_small_part = values.nbytes * 4 < _root_of(values).nbytes and not twins
        return is_small_part or any(sys.modules["numpy"].shares_memory(values, t) for t in twins)

    def _keeps(self, holder: object, references: object) -> bool:
        return self._keepers.setdefault(id(references), (holder, references))[0] is holder


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    major = int(pandas.__version__.partition(".")[0])
    return major >= 3 or (major == 2 and pandas.options.mode.copy_on_write is True)
