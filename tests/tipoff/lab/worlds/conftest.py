from tests.tipoff.files.tables.conftest import saved  # noqa: F401
