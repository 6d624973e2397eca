"""Finds the declared type of a field that a catalog names."""

from collections.abc import Sequence

from actors.rules.errors import CatalogError, nearest, quoted
from actors.rules.fields.types import FieldType

# In a path, this stands for any item of a list.
ITEM = "[]"


def path_of(name: str, payload: FieldType) -> Sequence[str]:
    """A name with dots leads into nested objects, unless a field has that very name."""
    return [name] if name in (payload.fields or ()) else name.split(".")


def type_at(path: Sequence[str], root: FieldType, where: str = "") -> FieldType | None:
    """None if the path leads into a value whose parts are not declared. Raises `CatalogError`."""
    found = root
    for depth, step in enumerate(path):
        if step == ITEM or found.fields is None:
            if step != ITEM or found.item is None:
                return None
            found = found.item
        elif step in found.fields:
            found = found.fields[step]
        else:
            name = ".".join(path[: depth + 1]).replace(f".{ITEM}", ITEM)
            meant = nearest(step, found.fields)
            hint = f"did you mean {meant!r}?" if meant else "add it to the kind's fields"
            raise CatalogError(f"{where}{quoted(name)} is not a declared field; {hint}")
    return found
