"""A plan's graph as text, Mermaid and SVG."""

from .image import picture, svg
from .outline import mermaid, text

__all__ = ["mermaid", "picture", "svg", "text"]
