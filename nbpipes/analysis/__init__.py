"""Work out a pipeline's edges, and what each task takes and gives, without running it."""

from .planner import plan_pipeline

__all__ = ["plan_pipeline"]
