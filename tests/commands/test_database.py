import click
import pytest

from commands.config.settings import EMBEDDED, Config
from commands.wiring.database import database_url
from storage.connection.cluster import running_url


def test_a_configured_database_starts_nothing(tmp_path):
    config = Config(database_url="postgresql://db/app", state_dir=tmp_path)
    with database_url(config, start=True) as url:
        assert url == "postgresql://db/app"
    assert list(tmp_path.iterdir()) == []


def test_commands_join_the_daemons_private_database(tmp_path):
    config = Config(database_url=EMBEDDED, state_dir=tmp_path)
    with pytest.raises(click.ClickException, match="start `tocsin run`"), database_url(config):
        pass
    with database_url(config, start=True, join=False) as daemons:
        with database_url(config) as sends, database_url(config, start=True) as migrates:
            assert sends == migrates == daemons
        with (
            pytest.raises(click.ClickException, match="another Tocsin"),
            database_url(config, start=True, join=False),
        ):
            pass
        assert running_url(tmp_path / "postgres") == daemons
    assert running_url(tmp_path / "postgres") is None
