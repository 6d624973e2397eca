"""The JSON of a call to Resend. A frozen body names its files, whose bytes are stored apart."""

import base64
import json
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from actors.media.email.content.attachments import Stored
from actors.media.email.content.letters import Letter
from actors.rules.parsing.named_addresses import NamedAddress
from storage.delivery.email_batches import encode

Email = Mapping[str, Any]


def has_files(body: bytes) -> bool:
    return body.startswith(b'[{"attachments":')


def with_files(body: bytes) -> list[bytes | Stored]:
    """The one email of a body that `has_files`, with each file in its place."""
    [email] = json.loads(body)
    pieces: list[bytes | Stored] = [b'{"attachments":[']
    for number, file in enumerate(email.pop("attachments")):
        if "content" in file:
            pieces.append(b"," * bool(number) + encode(file))
            continue
        stored = Stored(file.pop("event_id"), UUID(file.pop("key")), in_lines=False)
        pieces += [b"," * bool(number) + encode(file)[:-1] + b',"content":"', stored, b'"}']
    return [*pieces, b"]," + encode(email)[1:]]


def sender_of(email: Email) -> str:
    sender = NamedAddress.rendered(email["from"])
    return sender.address.lower() if sender else ""


def email_of(letter: Letter) -> Email:
    files: list[dict[str, object]] = [
        {"filename": name, "content_type": content_type, "event_id": event_id, "key": key}
        | ({"content_id": content_id} if content_id else {})
        for name, content_type, key, _, event_id, content_id in letter.attachments
    ]
    if part := letter.calendar:
        text = base64.b64encode(part.text.encode()).decode()
        files.append(
            {"filename": part.filename, "content_type": part.content_type, "content": text}
        )
    reply_to = [str(each) for each in letter.reply_to]
    email = {
        "attachments": files,
        "from": str(letter.sender),
        "to": [letter.to],
        "cc": letter.cc,
        "bcc": letter.bcc,
        "reply_to": reply_to[0] if len(reply_to) == 1 else reply_to,
        "subject": letter.subject,
        "text": letter.text,
        "html": letter.html,
        "headers": letter.headers,
    }
    return {key: value for key, value in email.items() if value}
