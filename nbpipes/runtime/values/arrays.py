"""NumPy and pandas: views stay views, and what pandas only shares until a write comes apart."""

import mmap
import operator
import pickle
import sys
from itertools import repeat
from typing import Any

from .kinds import ATOMS, Reduction, class_path

LARGE_BUFFER = 1 << 18  # from this size, a buffer is stored beside its pickle and mapped


def address_of(buffer: memoryview) -> int | None:
    numpy = sys.modules.get("numpy")
    return numpy.frombuffer(buffer, "u1").__array_interface__["data"][0] if numpy else None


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
    if class_path(kind) == "numpy.MaskedArray" and _root_of(array) is not array:
        return _make_masked, (array.data, array._mask, array._fill_value, array._hardmask)
    if kind in (numpy.matrix, numpy.recarray) and _root_of(array) is not array:
        return numpy.ndarray.view, (array.view(numpy.ndarray), kind)
    if kind not in (numpy.ndarray, numpy.memmap) or (dtype.hasobject and dtype.kind != "O"):
        return None
    if dtype.kind in "SU" and not whole_text:
        return _make_from_texts, (array.tolist(), dtype)
    root = _root_of(array)
    layout = (array.shape, array.strides, dtype, array.flags.writeable)
    is_alike = dtype == root.dtype or not (dtype.hasobject or root.dtype.hasobject)
    if root is not array and array.size and is_alike and _flat(root) is not None:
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
    items = flat.tolist()
    if whole_text and ATOMS.issuperset(kinds := set(map(type, items))):
        # People test for `x is np.nan`, so that very object must come back.
        is_nan = bytes(map(operator.is_, items, repeat(numpy.nan))) if float in kinds else b""
        return _make_text_array, (pickle.dumps(items, 5), is_nan, *layout)
    return None


def _make_array(buffer: Any, shape: Any, strides: Any, dtype: Any, writeable: bool) -> Any:
    import numpy

    array = numpy.ndarray(shape, dtype, buffer, strides=strides)
    if array.nbytes < LARGE_BUFFER or (writeable and not array.flags.writeable):
        array = array.copy("K")
    array.flags.writeable = writeable
    return array


def _make_text_array(
    items: bytes, is_nan: bytes, shape: Any, strides: Any, dtype: Any, writeable: bool
) -> Any:
    import numpy

    array = numpy.ndarray(shape, dtype, strides=strides)
    array.ravel("K")[:] = pickle.loads(items)
    if is_nan:
        array.ravel("K")[numpy.frombuffer(is_nan, bool)] = numpy.array([numpy.nan], object)
    array.flags.writeable = writeable
    return array


def _make_masked(data: Any, mask: Any, fill_value: Any, is_hard: bool) -> Any:
    import numpy.ma

    return numpy.ma.MaskedArray(data, mask, fill_value=fill_value, hard_mask=is_hard)


def _make_from_texts(texts: Any, dtype: Any) -> Any:
    import numpy

    array = numpy.array(texts, dtype.kind)  # a text that is filled in may be longer
    return array.astype(numpy.promote_types(array.dtype, dtype))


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

    def reduce_frame(self, frame: Any) -> Reduction:
        make, arguments, state, *_ = self._unshared(frame).__reduce_ex__(5)
        return make, arguments, (state, added_attributes(frame)), None, None, _fill_frame

    def _unshared(self, frame: Any) -> Any:
        if not _copies_on_write():
            return frame
        blocks = frame._mgr.blocks
        borrowed = [self._is_borrowed(frame, block, blocks[:i]) for i, block in enumerate(blocks)]
        if not any(borrowed):
            return frame
        stand_in = frame.copy(deep=False)
        for block, is_borrowed in zip(stand_in._mgr.blocks, borrowed, strict=True):
            if is_borrowed:
                values = block.values
                block.values = values.copy("K") if hasattr(values, "strides") else values.copy()
        return stand_in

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


def added_attributes(frame: Any) -> dict[str, Any]:
    """Such as `df.name = "train"`, which pandas would leave behind. Accessors are only cached."""
    attributes = vars(frame).items()
    return {k: v for k, v in attributes if not k.startswith("_") and not hasattr(type(frame), k)}


def _fill_frame(frame: Any, state: tuple[Any, dict[str, Any]]) -> None:
    frame.__setstate__(state[0])
    vars(frame).update(state[1])


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    major = int(pandas.__version__.partition(".")[0])
    return major >= 3 or (major == 2 and pandas.options.mode.copy_on_write is True)
