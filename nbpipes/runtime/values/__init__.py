"""Carries Python objects from task to task, with their identity."""
