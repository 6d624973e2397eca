"""Firebase Cloud Messaging (HTTP v1), with the OAuth endpoint that issues its access tokens."""

import functools
import json
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import jwt
import trio
from cryptography.hazmat.primitives.asymmetric import rsa

from commands.sandbox.faults import Answer
from commands.sandbox.push import fcm_schema
from commands.sandbox.records import Arrival, Request
from commands.sandbox.serving.encoding import parse_json, private_pem
from commands.sandbox.serving.https import HttpsStandIn
from commands.sandbox.serving.network import Authority
from commands.sandbox.serving.standin import RefusedError
from commands.sandbox.serving.tokens import TokenEndpoint

_AUDIENCE = "https://oauth2.googleapis.com/token"  # Whatever the account's token_uri is.
_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_SCOPES = {
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
}
_CLOCK_SKEW = 300


@functools.cache
def _account_key() -> rsa.RSAPrivateKey:
    # Shared by the sandboxes of a process: making one takes longer than all the rest of start-up.
    return rsa.generate_private_key(65537, 2048)


class TokenService(TokenEndpoint):
    name = "oauth"
    errors: ClassVar[Mapping[str, Answer]] = {
        name: Answer(status, {"error": name, "error_description": description})
        for name, status, description in [
            ("invalid_request", 400, "Bad Request"),
            ("unsupported_grant_type", 400, "Invalid grant_type."),
            ("invalid_grant", 400, "Invalid JWT Signature."),
            ("invalid_scope", 400, "Invalid OAuth scope or ID token audience provided."),
            ("invalid_client", 401, "The OAuth client was not found."),
            ("disabled_client", 401, "The OAuth client was disabled."),
            ("internal_failure", 500, "Backend Error"),
            ("temporarily_unavailable", 503, "Try again later."),
        ]
    }

    def __init__(self) -> None:
        super().__init__()
        self.key = _account_key()
        self.key_id = secrets.token_hex(20)
        self.client_email = "tocsin@tocsin-sandbox.iam.gserviceaccount.com"
        self.revoked = False

    def addresses(self, request: Request) -> tuple[str, ...]:
        return (self.client_email,)

    def handle(self, request: Request) -> Answer:
        form = self.form(request)
        if form.get("grant_type") != _GRANT:
            raise self.error("unsupported_grant_type")
        self._check_assertion(form.get("assertion", ""))
        return self.issue(request, f"ya29.{secrets.token_urlsafe(48)}")

    def _check_assertion(self, assertion: str) -> None:
        try:
            token = jwt.decode_complete(
                assertion,
                self.key.public_key(),
                ["RS256"],
                options={"require": ["iat", "exp"], "strict_aud": True},
                audience=_AUDIENCE,
                issuer=self.client_email,
                leeway=_CLOCK_SKEW,
            )
        except jwt.InvalidSignatureError:
            raise self.error("invalid_grant", "wrong signature") from None
        except (jwt.ExpiredSignatureError, jwt.ImmatureSignatureError):
            raise _invalid_grant("Token must be a short-lived token (60 minutes).") from None
        except jwt.InvalidTokenError as error:
            raise _invalid_grant(str(error)) from None
        claims = token["payload"]
        if self.revoked or token["header"].get("kid", self.key_id) != self.key_id:
            raise self.error("invalid_grant", "no such key")
        start, end = claims["iat"], claims["exp"]
        if not (isinstance(start, int) and isinstance(end, int) and 0 < end - start <= 3600):
            raise _invalid_grant("Token must be a short-lived token (60 minutes).")
        if claims.get("sub", self.client_email) != self.client_email:
            raise _invalid_grant("Invalid email or User ID.")
        if not _SCOPES.intersection(str(claims.get("scope")).split()):
            raise self.error("invalid_scope")


def _invalid_grant(why: str) -> RefusedError:
    body = {"error": "invalid_grant", "error_description": f"Invalid JWT: {why}"}
    return RefusedError(Answer(400, body), f"invalid_grant: {why}")


def _error(code: int, status: str, message: str, fcm_code: str = "", field: str = "") -> Answer:
    details: list[dict[str, Any]] = []
    if field:  # First, to catch a reader that looks for the FcmError by position.
        violations = [{"field": field, "description": message}]
        details.append(
            {"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": violations}
        )
    if fcm_code:
        details.append(
            {"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": fcm_code}
        )
    error = {"code": code, "message": message, "status": status}
    return Answer(code, {"error": error | ({"details": details} if details else {})})


@attrs.frozen(kw_only=True)
class FcmMessage(Arrival):
    message: dict[str, Any]
    id: str

    @property
    def summary(self) -> str:
        content = {key: value for key, value in self.message.items() if key != "token"}
        return json.dumps(content, ensure_ascii=False)


class FcmService(HttpsStandIn[FcmMessage]):
    name = "fcm"
    errors: ClassVar[Mapping[str, Answer]] = {
        **{
            name: _error(code, status, message, name)
            for name, code, status, message in [
                ("INVALID_ARGUMENT", 400, "INVALID_ARGUMENT", "Request has an invalid argument."),
                ("THIRD_PARTY_AUTH_ERROR", 401, "UNAUTHENTICATED", "Auth error from APNS."),
                ("SENDER_ID_MISMATCH", 403, "PERMISSION_DENIED", "SenderId mismatch"),
                ("UNREGISTERED", 404, "NOT_FOUND", "Requested entity was not found."),
                ("QUOTA_EXCEEDED", 429, "RESOURCE_EXHAUSTED", "Quota exceeded."),
                ("INTERNAL", 500, "INTERNAL", "Internal error encountered."),
                ("UNSPECIFIED_ERROR", 500, "UNKNOWN", "Unknown error."),
                ("UNAVAILABLE", 503, "UNAVAILABLE", "The service is currently unavailable."),
            ]
        },
        # These come from the gateway in front of FCM, and so have no errorCode.
        "UNAUTHENTICATED": _error(401, "UNAUTHENTICATED", "Invalid authentication credentials."),
        "PERMISSION_DENIED": _error(403, "PERMISSION_DENIED", "Permission denied on resource."),
        "NOT_FOUND": _error(404, "NOT_FOUND", "Method not found."),
    }

    def __init__(self) -> None:
        super().__init__()
        self.oauth = TokenService()
        self.project_id = "tocsin-sandbox"
        self.validated = 0  # Dry runs that passed.
        self._projects: dict[str, str] = {}  # By token; empty once unregistered.

    async def start(self, nursery: trio.Nursery, authority: Authority) -> None:
        await super().start(nursery, authority)
        self.oauth.keep = self.keep
        await self.oauth.start(nursery, authority)

    @property
    def service_account(self) -> dict[str, str]:
        return {
            "type": "service_account",
            "project_id": self.project_id,
            "private_key_id": self.oauth.key_id,
            "private_key": private_pem(self.oauth.key),
            "client_email": self.oauth.client_email,
            "token_uri": f"{self.oauth.url}/token",
        }

    @property
    def exchanges(self) -> int:
        """How many access tokens were issued."""
        return self.oauth.accepted_count

    def expire_tokens(self) -> None:
        """Makes every access token issued so far useless."""
        self.oauth.expire_tokens()

    def revoke_key(self) -> None:
        """As if the service account's key were deleted, until `restore_key`."""
        self.oauth.revoked = True
        self.expire_tokens()

    def restore_key(self) -> None:
        self.oauth.revoked = False

    def register(self, token: str | None = None, *, project_id: str | None = None) -> str:
        token = token or f"{secrets.token_urlsafe(16)}:APA91b{secrets.token_urlsafe(100)}"
        self._projects[token] = project_id or self.project_id
        return token

    def unregister(self, token: str) -> None:
        self._projects[token] = ""

    def addresses(self, request: Request) -> tuple[str, ...]:
        match parse_json(request.body):
            case {"message": {"token": str(token)}}:
                return (token,)
        return ()

    def handle(self, request: Request) -> Answer:
        route = re.fullmatch(r"/v1/projects/([^/]+)/messages:send", request.path)
        if request.method != "POST" or not route:
            raise self.error("NOT_FOUND")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme != "Bearer" or not self.oauth.is_valid(bearer):
            raise self.error("UNAUTHENTICATED")
        if route[1] != self.project_id:
            raise self.error("PERMISSION_DENIED", "another project")
        body = parse_json(request.body) if request.media_type == "application/json" else None
        try:
            message, dry_run = fcm_schema.read(body)
            address = self._target(message)
        except fcm_schema.ViolationError as bad:
            code = "" if bad.malformed else "INVALID_ARGUMENT"
            answer = _error(400, "INVALID_ARGUMENT", bad.description, code, bad.field)
            raise RefusedError(answer, f"INVALID_ARGUMENT: {bad}") from None
        prefix = f"projects/{self.project_id}/messages"
        if dry_run:
            self.validated += 1
            return Answer(200, {"name": f"{prefix}/fake_message_id"})
        name = f"{prefix}/0:{time.time_ns() // 1000}%{secrets.token_hex(8)}"
        self.accept(FcmMessage(address=address, request=request, message=message, id=name))
        return Answer(200, {"name": name})

    def _target(self, message: dict[str, Any]) -> str:
        token: str = message.get("token") or message.get("fid", "")
        if not token:
            return str(message.get("topic") or message["condition"])
        if token not in self._projects:
            if re.fullmatch(r"[\w-]+:[\w-]{100,}", token):
                raise self.error("UNREGISTERED")
            description = "The registration token is not a valid FCM registration token"
            raise fcm_schema.ViolationError("message.token", description)
        if not self._projects[token]:
            raise self.error("UNREGISTERED")
        if self._projects[token] != self.project_id:
            raise self.error("SENDER_ID_MISMATCH")
        return token
