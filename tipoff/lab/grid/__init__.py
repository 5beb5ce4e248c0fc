"""An experiment file's grid of runs. docs/experiments.md describes the file and what it leaves."""
