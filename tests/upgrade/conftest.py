import os

import pytest

from supervision import bridge
from tests.support.database import administer, scratch_database
from tests.upgrade.release import RELEASES, NoHistory, Release


@pytest.fixture(scope="session")
def installed(tmp_path_factory, cluster):
    """Gives a release, with the name of a database that it has installed. Each is built once."""
    built = {}

    def build(version):
        if version not in built:
            try:
                release = Release(tmp_path_factory.mktemp("release"), version)
            except NoHistory as error:
                (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
            template = f"release_{version.replace('.', '_')}"
            bridge.run(administer, cluster, f"create database {template}")
            bridge.run(release.migrate, cluster.url_for(template))
            built[version] = release, template
        return built[version]

    return build


@pytest.fixture
def release(installed, version):
    return installed(version)[0]


@pytest.fixture(params=RELEASES)
def version(request):
    """A test is run from every release, unless it is marked `from_release`."""
    return request.param


@pytest.fixture
def database_url(installed, version, cluster):
    """Here `app` and `daemons` begin on a database that an earlier release installed."""
    yield from scratch_database(cluster, installed(version)[1])
