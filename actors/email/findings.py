"""What a check of the email settings found."""

from attrs import frozen


@frozen
class Finding:
    """`fix` is None when there is nothing to do. With `ok` and a `fix`, it is a warning."""

    provider: str
    ok: bool
    message: str
    fix: str | None = None
