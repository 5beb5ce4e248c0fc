from tests.support.wire import quiet_log  # noqa: F401
