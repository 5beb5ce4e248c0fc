"""Times an ask and its answer beside py-ipv8's signed exchange. See docs/benchmarks.md."""
