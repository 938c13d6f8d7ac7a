"""Runs one task. Each export holds a copy, so it imports nothing else from nbpipes."""
