"""Scripts that measure promptci. Run each from the repo's root: `python -m benchmarks.NAME`."""
