"""A record of who said what in a run, as JSON Lines. docs/traces.md describes the format."""
