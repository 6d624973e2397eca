"""What an SMTP server's refusal, or its silence, means."""

import re
import ssl
from enum import StrEnum

from aiosmtplib import SMTPException, SMTPResponseException
from attrs import frozen

from actors.delivery.provider import CROWDED, THROTTLED
from actors.media.email.providers.base import own_sender_refused
from actors.transport.replies import excerpt
from storage.records import Outcome, Verdict

LOGIN_OR_TLS_REFUSED = {530, 534, 535, 538}
MAILBOX_REFUSED = {550, 551, 553}
NO_SUCH_MAILBOX = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"}
TOO_MANY_RECIPIENTS = re.compile(r"^#?5\.5\.3\b|too many recipients", re.IGNORECASE)
ENHANCED_STATUS = re.compile(r"#?([245]\.\d{1,3}\.\d{1,3})\b")

# Faults of our account, which servers report as late as the end of the message.
# "Relaying denied" is not here: servers say it of single recipients too, and one of those must
# not pause everyone's mail.
DAILY_LIMIT = "5.4.5"  # Gmail
MAY_NOT_SEND_AS = "5.7.60"  # Microsoft
ACCOUNT_FAULT = re.compile(
    r"daily message quota exceeded|sending (?:is )?(?:paused|suspended)"  # Amazon SES
    r"|SubmissionQuotaExceeded|Submission\.Exception:QuotaExceeded"  # Microsoft
    r"|daily SMTP relay (?:sending )?limit|invalid credentials for relay",  # Gmail's relay
    re.IGNORECASE,
)
SENDER_FAULT = re.compile(  # Postfix, Exim, Microsoft
    r"sender address rejected|sender verify failed|SendAsDenied", re.IGNORECASE
)
# Amazon SES says these of recipients too, while an account is in its sandbox.
NOT_VERIFIED = re.compile(r"address is not verified", re.IGNORECASE)
ACCESS_DENIED = re.compile(r"(?<!relay )(?<!address rejected: )access denied", re.IGNORECASE)

NO_RELAY = re.compile(
    r"relay(?:ing)? (?:access )?(?:denied|not (?:permitted|allowed))|unable to relay", re.IGNORECASE
)

TOO_FAST = re.compile(r"sending rate|rate.?limit|throttl|too (?:fast|quickly)", re.IGNORECASE)
PEAK_LIMIT = re.compile(r"peak SMTP relay (?:sending )?limit", re.IGNORECASE)  # Gmail's relay
TOO_MANY_CONNECTIONS = re.compile(r"(?:too many|concurrent) (?:\w+ )?connections", re.IGNORECASE)

TLS_FAILED = "TLS failed"


class Stage(StrEnum):
    CONNECT = "connect"  # The greeting, TLS and the login.
    MAIL = "MAIL FROM"
    RCPT = "RCPT TO"
    DATA = "DATA"
    FILES = "the attachments"  # Within DATA, and before its end.


def read(
    stage: Stage,
    error: SMTPException | OSError,
    sender: str,
    to: str | None,
    is_own_sender: bool = False,
) -> Outcome:
    """A sender other than `email.from` that is refused pauses no mail but its own."""
    if isinstance(error, SMTPResponseException):
        refusal = _Reply(stage, error.code, error.message, sender, to)
        outcome = refusal.outcome()
        if is_own_sender and outcome.verdict is Verdict.PAUSED and refusal.blames_sender():
            return own_sender_refused("the SMTP server", f"{error.code} {outcome.reply}")
        return outcome
    tls = error if isinstance(error, ssl.SSLError) else error.__cause__
    # A handshake that is merely cut short is the network's doing, and not a wrong setting.
    if stage is Stage.CONNECT and type(tls) in (ssl.SSLError, ssl.SSLCertVerificationError):
        return Outcome(Verdict.PAUSED, TLS_FAILED, excerpt(str(tls)))
    if isinstance(error, OSError):
        kind = "timeout" if isinstance(error, TimeoutError) else "network error"
        reason, reply = f"{kind} at {stage}", excerpt(str(error))
        return Outcome(Verdict.RETRY, reason, reply, may_have_arrived=stage is Stage.DATA)
    return Outcome(Verdict.PAUSED, "STARTTLS or AUTH is not offered", excerpt(error.message))


def advice_on(outcome: Outcome) -> str | None:
    """For a refusal that pauses nothing, although a setting may be failing all our mail."""
    reply = (outcome.reply or "") if outcome.verdict is Verdict.DROP else ""
    if NO_RELAY.search(reply):
        return "the server will not relay some email; check the host and login in email.smtp.url"
    if NOT_VERIFIED.search(reply):
        return "the server takes only verified recipients; with Amazon SES, leave its sandbox"
    return None


@frozen
class _Reply:
    stage: Stage
    code: int
    text: str
    sender: str
    to: str | None

    @property
    def status(self) -> str:
        found = ENHANCED_STATUS.match(self.text)
        return found[1] if found else ""

    def outcome(self) -> Outcome:
        stage, code, status = self.stage, self.code, self.status
        reason, words = f"SMTP {code} at {stage}", excerpt(self.text)
        if not 400 <= code < 600:  # No refusal, but not what was due either.
            return Outcome(Verdict.RETRY, reason, words, may_have_arrived=stage is Stage.DATA)
        if self._blames_account():
            return Outcome(Verdict.PAUSED, reason, words)
        if complaint := self._complaint_of_pace():
            return Outcome(Verdict.DEFERRED, complaint, f"{code} {words}")
        if code < 500 or (code == 552 and TOO_MANY_RECIPIENTS.search(self.text)):
            return Outcome(Verdict.RETRY, reason, words)
        if stage in (Stage.CONNECT, Stage.MAIL):
            return Outcome(Verdict.PAUSED, reason, words)
        if stage is Stage.RCPT and code in MAILBOX_REFUSED and status in NO_SUCH_MAILBOX:
            return Outcome(Verdict.GONE, "no_such_mailbox", f"{code} {words}")
        return Outcome(Verdict.DROP, reason, words)

    def blames_sender(self) -> bool:
        """Of a reply that pauses: whether another sender might be accepted."""
        if self.stage is Stage.CONNECT or self._is_login_or_quota():
            return False
        return self.stage is Stage.MAIL or self._refuses_sender() or self._names_sender()

    def _is_login_or_quota(self) -> bool:
        is_spent = self.status == DAILY_LIMIT or ACCOUNT_FAULT.search(self.text)
        return self.code in LOGIN_OR_TLS_REFUSED or bool(is_spent)

    def _refuses_sender(self) -> bool:
        return self.status == MAY_NOT_SEND_AS or bool(SENDER_FAULT.search(self.text))

    def _names_sender(self) -> bool:
        return self._names(self.sender) or self._names(self.sender.rpartition("@")[2])

    def _blames_account(self) -> bool:
        if self._is_login_or_quota() or self._refuses_sender():
            return True
        if self.code != 554:
            return False
        names_us = self._names_sender()
        if NOT_VERIFIED.search(self.text):
            return names_us
        # A recipient's full mailbox is reported at RCPT. Microsoft's later one is the sender's.
        if ACCESS_DENIED.search(self.text) or (self.status, self.stage) == ("5.2.2", Stage.DATA):
            return names_us or not (self.to and self._names(self.to))
        return False

    def _complaint_of_pace(self) -> str | None:
        if self.code < 500 and PEAK_LIMIT.search(self.text):
            return THROTTLED
        # Any other 4.2.x is about one mailbox, which is no reason to slow all other mail.
        if self.code >= 500 or self.status.startswith("4.2."):
            return None
        if (self.code, self.status) == (432, "4.3.2") or TOO_MANY_CONNECTIONS.search(self.text):
            return CROWDED
        return THROTTLED if TOO_FAST.search(self.text) else None

    def _names(self, identity: str) -> bool:
        """Whether the text has this address or domain, and not only a longer one."""
        whole = rf"(?<![\w.+@-]){re.escape(identity)}(?![\w@-]|\.\w)"
        return bool(re.search(whole, self.text, re.IGNORECASE))
