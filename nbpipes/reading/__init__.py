"""From a notebook's file to the model. Reading never runs the notebook's code."""

from .files import read_notebook
from .pipeline import read_pipeline

__all__ = ["read_notebook", "read_pipeline"]
