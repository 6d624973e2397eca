"""What real daemons make of `from`, `reply_to`, `cc`, `bcc`, `headers` and `thread`."""

from email.header import decode_header, make_header
from email.utils import getaddresses

from actors.rules.parsing.addresses import address_hash
from commands.sandbox import Error
from tests.support.batches import HTTP, WAITING, person, ripen

KEYS = """
user = "user"
from = "{{ author }} via Acme <issues@example.org>"
reply_to = "reply+{{ issue }}-{{ recipient.id }}@example.org"
cc = "cc"
bcc = "audit.bcc"
thread = "issue:{{ issue }}"
headers = { X-Author = "{{ author }}", X-Empty = "{{ '' }}" }
subject = "On {{ issue }}"
text = "Hello"
"""
CATALOG = f"""
[[kinds.now.email]]{KEYS}
[[kinds.delayed.email]]{KEYS}delay = 600
[[kinds.batched.email]]{KEYS}batch = {{ window = 600 }}
"""
EVE = 'Ève "E", <eve@evil.test>\r\nBcc: eve@evil.test =?utf-8?q?=0A?='
SHOWN = EVE.replace("\r\n", " ")
SKIPS = "select reason from tocsin.skips where user_id is null order by reason"


def by_smtp(sandbox):
    return {"email": {"resend": None, "smtp": {"url": sandbox.smtp.url}}}


def seen(email):
    """The same facts from either stand-in: decoded headers, and everyone who gets the email."""
    if hasattr(email, "json"):
        sent = email.json
        [(name, address)] = getaddresses([sent["from"]])
        own = {"Reply-To": sent.get("reply_to"), "Cc": ", ".join(sent.get("cc", []))}
        readers = [*sent["to"], *sent.get("cc", []), *sent.get("bcc", [])]
        return sent["headers"] | own | {"From": (name, address), "readers": readers}
    [sender] = email.message["From"].addresses
    # `display_name` would keep the space between two encoded words, against RFC 2047.
    name = str(make_header(decode_header(email.headers["from"].rpartition(" <")[0])))
    headers = {name: str(value) for name, value in email.message.items()}
    return headers | {
        "From": (name, sender.addr_spec),
        "readers": [*email.recipients],
    }


async def test_every_key_at_once_delayed_and_batched(app, sandbox, daemons):
    await daemons.start(HTTP | by_smtp(sandbox), catalog=CATALOG)
    await person(app, "ana")
    suppress = "insert into tocsin.suppressions values ($1, 'bounce')"
    await app.execute(suppress, address_hash("gone@example.org"))
    payload = {"user": "ana", "issue": 7, "author": EVE}
    copies = {
        "cc": 'Bo <bo@example.org>; "Cy, C" <cy@EXAMPLE.org>, ANA@example.org, gone@example.org,',
        "audit": {"bcc": ["log@example.org", "bo@example.org", "not an address", None]},
    }
    await app.send("now", payload | copies)
    await app.delivered()
    assert await app.column(SKIPS) == ["copy_invalid_address", "copy_suppressed"]

    await app.send("delayed", payload | copies)
    await app.send("batched", payload | copies)
    await app.send("batched", payload | copies)
    await app.until(WAITING, equals=2)
    await app.execute(suppress, address_hash("cy@example.org"))
    await ripen(app)
    await app.send("now", payload | {"issue": 8, "cc": ["gone@example.org"]})

    *with_copies, alone = await sandbox.smtp.wait_for(4)
    thread = seen(with_copies[0])["References"]
    for email, cc in zip(with_copies, (["bo", "cy"], ["bo"], ["bo"]), strict=True):
        facts = seen(email)
        assert facts["readers"] == [f"{name}@example.org" for name in ("ana", *cc, "log")]
        assert facts["Cc"] == ", ".join(f"{name}@example.org" for name in cc)
        assert facts["From"] == (f"{SHOWN} via Acme", "issues@example.org")
        assert (facts["Reply-To"], facts["X-Author"]) == ("reply+7-ana@example.org", SHOWN)
        assert facts["References"] == facts["In-Reply-To"] == thread
        assert not {"Bcc", "X-Empty", "List-Unsubscribe"} & facts.keys()
        assert "/unsubscribe/" not in email.text + email.html
    assert seen(alone)["readers"] == ["ana@example.org"]
    assert seen(alone)["References"] != thread
    assert "/unsubscribe/" in alone.text
    assert sandbox.smtp.refused == []


async def test_a_reply_to_that_cannot_be_used_is_left_out(app, sandbox, daemons):
    catalog = """
    [[kinds.asked.in_app]]
    user = "user"
    title = "A question"
    [[kinds.asked.email]]
    user = "user"
    reply_to = "{{ by }}"
    subject = "A question"
    text = "Hello"
    """
    await daemons.start(by_smtp(sandbox), catalog=catalog)
    await person(app, "ana")
    await app.call("set_workspace", "acme", {"reply_to": "help@example.org"})
    for payload in [
        {"by": "zoë@example.org"},
        {"by": "zoë@example.org", "workspace": "acme"},
        {"by": "bo@example.org, zoë@example.org, cy@example.org"},
    ]:
        await app.send("asked", {"user": "ana"} | payload)
        await app.delivered()

    assert [seen(email).get("Reply-To") for email in sandbox.smtp.accepted] == [
        None,
        "help@example.org",
        "bo@example.org, cy@example.org",
    ]
    assert await app.value("select count(*) from tocsin.inbox") == 3
    assert await app.column(SKIPS) == ["invalid_reply_to"] * 3


async def test_a_copy_that_the_smtp_server_refuses_is_left_out(app, sandbox, daemons):
    sandbox.smtp.inject(Error("no_such_user"), address="typo@example.org")
    sandbox.smtp.inject(Error("greylisted"), address="grey@example.org", times=1)
    sandbox.smtp.inject(Error("greylisted"), address="full@example.org")
    await daemons.start(by_smtp(sandbox), catalog=CATALOG)
    await person(app, "ana")
    cc = [f"{name}@example.org" for name in ("typo", "grey", "full")]
    await app.send("now", {"user": "ana", "issue": 7, "author": "Al", "cc": cc})
    await app.delivered()
    [email] = sandbox.smtp.accepted
    assert email.recipients == ("ana@example.org", "grey@example.org")
    suppressed = await app.column("select address_hash from tocsin.suppressions")
    assert suppressed == [address_hash("typo@example.org")]
    assert await app.column(SKIPS) == ["copy_refused"]
