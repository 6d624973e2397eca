"""An address with the name that is shown beside it."""

import re
from email.utils import getaddresses
from typing import Self

from attrs import frozen

from actors.rules.parsing.addresses import normalise_address

LONGEST_MAILBOX = 320
LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


@frozen
class NamedAddress:
    name: str
    address: str

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """None unless it is one address, in ASCII. People leave "Acme, Inc." unquoted."""
        text = (text or "").strip()
        if len(text) > LONGEST_MAILBOX or LINE_BREAKS_AND_CONTROLS.search(text):
            return None
        if re.fullmatch(r'[^<>"@]*<[^<>]*>', text):
            return cls.rendered(text)
        found = getaddresses([text])
        return cls._of(*found[0]) if len(found) == 1 else None

    @classmethod
    def rendered(cls, text: str) -> Self | None:
        """For a template's text. All before the last <address> is the name, whatever it holds."""
        name, bracket, address = text.removesuffix(">").rpartition("<")
        if bool(bracket) != text.endswith(">"):
            return None
        if quoted := _QUOTED.fullmatch(name.strip()):
            name = re.sub(r"\\(.)", r"\1", quoted[1])
        return cls._of(name[: LONGEST_MAILBOX - len(address)], address)

    @classmethod
    def _of(cls, name: str, text: str) -> Self | None:
        address = normalise_address(text)
        name = LINE_BREAKS_AND_CONTROLS.sub(" ", name).strip()  # SMTP carries it as it is.
        return cls(name, address) if address and address.isascii() else None

    @property
    def domain(self) -> str:
        return self.address.rpartition("@")[2]

    def __str__(self) -> str:
        name = self.name
        if re.search(r'[][()<>@,:;."\\]', name):
            name = '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
        return f"{name} <{self.address}>" if name else self.address
