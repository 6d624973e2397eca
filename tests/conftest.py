import inspect
import os

import pytest
from hypothesis import HealthCheck, settings

from supervision import bridge

pytest_plugins = [
    "tests.support.database",
    "tests.support.sandbox",
    "tests.support.daemon",
    "tests.support.quick",
    "tests.support.fuzz",
    "tests.support.installation",
]

# botocore must find neither the developer's credentials nor a cloud machine's metadata service.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if inspect.iscoroutinefunction(item.obj):
            item.add_marker(pytest.mark.trio(run=bridge.run))
