"""Text columns that pandas keeps in Arrow. Their layout shows in the size that `df.info()` prints.

pandas' own pickling joins a column's chunks, and Arrow's drops a null mask that marks nothing, as
after `dropna`. A slice still moves to the start of its mask, which can save a byte.
"""

import copyreg
import sys
from typing import Any

from .kinds import Reduction

MOST_CHUNKS = 1000  # more are joined, as each takes time to store


def reduce_text_column(column: Any) -> Reduction | None:
    text = vars(column).get("_pa_array")
    if text is None or text.type not in ("string", "large_string") or text.num_chunks > MOST_CHUNKS:
        return None
    masked = [chunk.buffers()[0] is not None for chunk in text.chunks]
    if len(masked) < 2 and not any(masked):
        return None
    # Without this copy, a slice would be stored with all that it was cut from.
    chunks = [sys.modules["pyarrow"].concat_arrays([chunk]) for chunk in text.chunks]
    rest = {k: v for k, v in vars(column).items() if k not in ("_pa_array", "_cache")}
    return copyreg.__newobj__, (type(column),), (rest, chunks, masked), None, None, _fill  # type: ignore[attr-defined]


def _fill(column: Any, state: tuple[dict[str, Any], list[Any], list[bool]]) -> None:
    rest, chunks, masked = state
    pairs = zip(chunks, masked, strict=True)
    chunks = [_with_mask(chunk) if is_masked else chunk for chunk, is_masked in pairs]
    column.__setstate__(rest | {"_pa_array": chunks})


def _with_mask(chunk: Any) -> Any:
    if chunk.null_count:
        return chunk
    arrow = sys.modules["pyarrow"]
    mask = arrow.py_buffer(b"\xff" * ((len(chunk) + 7) // 8))
    masked = arrow.Array.from_buffers(chunk.type, len(chunk), [mask, *chunk.buffers()[1:]])
    _ = masked.null_count  # counted once here, so that operations know there are none
    return masked
