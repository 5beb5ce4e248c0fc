"""The simulator: one run, many runs, their report and its plots."""
