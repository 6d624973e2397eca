"""What a check of the email settings found."""

from attrs import frozen


@frozen
class Finding:
    """`fix` is None when there is nothing to do. With `ok` and a `fix`, it is a warning."""

    subject: str
    ok: bool
    detail: str
    fix: str | None = None
