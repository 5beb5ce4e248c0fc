"""Reads the files that people bring: catalogues, exports and ratings."""
