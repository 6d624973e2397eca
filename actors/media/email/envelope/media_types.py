"""The media type of an attachment: from its name, and for text from its bytes too. No I/O."""

import codecs
import mimetypes
import re
from pathlib import PurePosixPath

UNKNOWN = "application/octet-stream"

_OFFICE = "application/vnd.openxmlformats-officedocument"
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument"
# A new `MimeTypes` has Python's own table, without the machine's. The types after it are those
# that some supported Python lacks, or names otherwise.
_BY_SUFFIX = mimetypes.MimeTypes().types_map[True] | {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".odg": f"{_OPEN_DOCUMENT}.graphics",
    ".odp": f"{_OPEN_DOCUMENT}.presentation",
    ".ods": f"{_OPEN_DOCUMENT}.spreadsheet",
    ".odt": f"{_OPEN_DOCUMENT}.text",
    ".7z": "application/x-7z-compressed",
    ".epub": "application/epub+zip",
    ".gz": "application/gzip",
    ".pkpass": "application/vnd.apple.pkpass",
    ".rar": "application/vnd.rar",
    ".rtf": "application/rtf",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".ics": "text/calendar",
    ".log": "text/plain",
    ".md": "text/markdown",
    ".vcf": "text/vcard",
}
_METHOD = re.compile(rb"^METHOD:([A-Z-]{1,30})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)


def type_by_name(filename: str) -> str:
    return _BY_SUFFIX.get(PurePosixPath(filename).suffix.lower(), UNKNOWN)


def is_text(content_type: str) -> bool:
    return content_type.lower().startswith("text/")


class TextSniffer:
    """Reads a text file a part at a time, for the parameters that mail programs need with it."""

    def __init__(self) -> None:
        self._start = b""
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._is_ascii = self._is_utf8 = True

    def feed(self, part: bytes) -> None:
        self._start = self._start or part
        self._is_ascii = self._is_ascii and part.isascii()
        try:
            self._decoder.decode(part)
        except UnicodeDecodeError:
            self._is_utf8 = False

    def completed(self, content_type: str) -> str:
        """The type with the parameters that it lacks. Those that it has stand."""
        name, *parameters = (each.strip() for each in content_type.lower().split(";"))
        given = {each.partition("=")[0] for each in parameters}
        found = {"method": self._method if name == "text/calendar" else None}
        found["charset"] = self._charset
        added = (f"{key}={value}" for key, value in found.items() if value and key not in given)
        return "; ".join([content_type, *added])

    @property
    def _method(self) -> str | None:
        """Without it, a mail program shows an invitation as a mere file."""
        found = _METHOD.search(self._start)
        return found[1].decode().upper() if found else None

    @property
    def _charset(self) -> str | None:
        """ASCII needs none, and the older encodings cannot be told apart."""
        if self._start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        unfinished, _ = self._decoder.getstate()
        return "utf-8" if self._is_utf8 and not (self._is_ascii or unfinished) else None
