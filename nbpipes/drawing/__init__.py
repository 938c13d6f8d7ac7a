"""A plan's graph as text, Mermaid and SVG."""

from .image import picture, svg
from .outline import mermaid, text
from .wording import duration

__all__ = ["duration", "mermaid", "picture", "svg", "text"]
