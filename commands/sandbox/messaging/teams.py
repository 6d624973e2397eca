"""A Teams workflow, which answers 202 first and may then fail to post."""

import re
import secrets
from collections.abc import Mapping
from typing import Any, ClassVar

from commands.sandbox.faults import Answer
from commands.sandbox.messaging.rooms import RoomService
from commands.sandbox.records import Request
from commands.sandbox.serving.encoding import parse_json

LARGEST_CARD = 28_000
_EXPANDED = re.compile(r"\{\{(?:DATE|TIME)\(")
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\([^)]*\)")


class TeamsService(RoomService):
    name = "teams"
    rate = (25, 300.0)
    errors: ClassVar[Mapping[str, Answer]] = {
        code: Answer(status, {"error": {"code": code, "message": "The request was refused."}})
        for code, status in {
            "WorkflowTriggerIsNotEnabled": 400,
            "InvalidRequestContent": 400,
            "TriggerInputSchemaMismatch": 400,
            "AuthorizationFailed": 401,
            "DirectApiRequestHasMoreThanOneAuthorization": 401,
            "Forbidden": 403,
            "WorkflowNotFound": 404,
            "RequestEntityTooLarge": 413,
            "WorkflowRequestsThrottled": 429,
            "InternalServerError": 500,
        }.items()
    }

    def new_target(self) -> str:
        return (
            f"/powerautomate/automations/direct/workflows/{secrets.token_hex(16)}"
            "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0"
            f"&sig={secrets.token_urlsafe(32)}"
        )

    def handle(self, request: Request) -> Answer:
        room, message = self.rooms.get(request.path), parse_json(request.body)
        if room is None:
            raise self.error("WorkflowNotFound")
        if room.url != self.url + request.target:
            raise self.error("AuthorizationFailed", "the query is not the one that was signed")
        if "authorization" in request.headers:
            raise self.error("DirectApiRequestHasMoreThanOneAuthorization")
        if not room.active:
            raise self.error("WorkflowTriggerIsNotEnabled")
        if request.media_type != "application/json" or message is None:
            raise self.error("InvalidRequestContent")
        card = self._card(message)
        paragraphs = [self._paragraph(element) for element in card["body"]]

        if len(request.body) > LARGEST_CARD:
            self.refuse(request, 202, "accepted, but too large to be posted")
        elif self.allowance(room)[0] <= 0:
            self.refuse(request, 202, "accepted, but over the rate and so not posted")
        else:
            texts = [text for text, _ in paragraphs]
            hazards = [found for text in texts for found in _EXPANDED.findall(text)]
            hazards += [
                found for _, marked in paragraphs for found in _MARKDOWN_LINK.findall(marked)
            ]
            hazards += [str(each) for each in card.get("msteams", {}).get("entities", [])]
            link = next((action["url"] for action in card.get("actions", [])), None)
            shown = {"title": texts[0], "body": "\n".join(texts[1:]), "link": link}
            self.post(room, request, json=message, hazards=hazards, **shown)
        return Answer(202)

    def _card(self, message: Any) -> Any:
        match message:
            case {
                "type": "message",
                "attachments": [
                    {
                        "contentType": "application/vnd.microsoft.card.adaptive",
                        "contentUrl": None,
                        "content": {
                            "type": "AdaptiveCard",
                            "version": str(),
                            "body": [_, *_],
                        } as card,
                    }
                ],
            } if all(map(_opens_a_url, card.get("actions", []))):
                return card
        raise self.error("TriggerInputSchemaMismatch", "not one Adaptive Card")

    def _paragraph(self, element: Any) -> tuple[str, str]:
        """Its text, and the part of it that is read as Markdown."""
        match element:
            case {"type": "TextBlock", "text": str(text)}:
                return text, text
            case {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": str(text)}]}:
                return text, ""
        raise self.error("TriggerInputSchemaMismatch", "an unknown or incomplete element")


def _opens_a_url(action: Any) -> bool:
    match action:
        case {"type": "Action.OpenUrl", "title": str(), "url": str(url)}:
            return url.startswith(("https://", "http://"))
    return False
