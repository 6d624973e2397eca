"""Stores the catalog's kinds for the strict `enqueue`, and writes the script that installs them."""

import json
from string import Template

from storage.connection.database import Database
from storage.connection.versions import own_schema
from storage.records import Json
from storage.sql import literal, load_queries

SQL = load_queries("catalog/kinds")


async def store(database: Database, kinds: Json) -> None:
    """`kinds` has the JSON Schema of each one's payload."""
    await database.fetch(SQL["store"], json.dumps(kinds))


def install_script(kinds: Json, media_call: str) -> str:
    schema = own_schema()
    return Template(SQL["install"]).safe_substitute(
        schema=f"{schema.tables}\n{schema.definitions}",
        version=schema.version,
        media=media_call,
        # A name that holds a dollar sign must not end the quotation that the script is in.
        kinds=literal(json.dumps(kinds).replace("$", r"\u0024")),
    )
