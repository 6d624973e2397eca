from tests.support.files import store  # noqa: F401
