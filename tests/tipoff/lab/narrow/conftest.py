from tests.tipoff.narrow.conftest import tastes  # noqa: F401
