"""Made-up later versions of the schema. As a script, it migrates a database to one."""

import shutil
import sys
from pathlib import Path

from storage.connection.migrate import migrate
from storage.connection.versions import own_schema, read_schema
from supervision import bridge

STORAGE = Path(__file__).parents[2] / "storage"
NEXT = own_schema().version + 1


def later_schema(root, *versions, definitions=""):
    """Writes today's schema under `root`, with the steps of further versions."""
    for folder in "schema", "migrations":
        shutil.copytree(STORAGE / folder, root / folder)
    for number, steps in enumerate(versions or ["-- step: nothing\n"], NEXT):
        (folder := root / "migrations" / f"{number:04}_later").mkdir()
        (folder / "01_steps.sql").write_text(steps)
    (root / "schema" / "49_later.sql").write_text(definitions)
    return read_schema(root)


if __name__ == "__main__":
    bridge.run(migrate, sys.argv[1], read_schema(Path(sys.argv[2])))
