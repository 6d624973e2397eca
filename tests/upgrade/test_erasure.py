"""What release 1.1 had yet to erase, or would have sent to a deleted user."""

from storage.connection.migrate import migrate
from tests.support.batches import person, rows, subjects
from tests.support.daemon import tocsin
from tests.support.traffic import expire_rows
from tests.upgrade.release import from_release

CATALOG = """
[kinds.code]
sensitive = true
in_app = [{ user = "to", title = "{{ code }}" }]
email = [{ user = "to", delay = 3600, subject = "Sign in", text = "Hello" }]

[kinds.reminder]
email = [{ address = "to", subject = "Reminder", text = "Hello" }]
"""


@from_release("1.1")
async def test_doctor_names_it_and_the_new_rules_apply(app, sandbox, daemons, release):
    for user in "ana", "bo":
        await person(app, user)
    old = await release.start(daemons, {}, catalog=CATALOG)
    await app.send("code", {"to": "ana", "code": "xyzzy"}, dedup_key="code:plugh")
    later = "select tocsin.enqueue('reminder', $1, null, now() + interval '1 day')"
    await app.value(later, {"to": "bo@example.org"})
    await app.call("delete_user", "bo")
    await app.until("select count(*) from tocsin.tombstones", equals=0)
    await old.stop()

    said = (await tocsin("doctor", "--config", daemons.configure(catalog=CATALOG))).stdout
    assert "1 scheduled event for deleted users will send nothing" in said
    assert "code is sensitive, so event_status shows no key" in said

    await migrate(app.url)
    await app.execute("update tocsin.events set run_at = now(), due_at = now() where id = 2")
    await daemons.start(catalog=CATALOG)
    await app.until("select status from tocsin.delivery_status", equals="cancelled")
    assert subjects(sandbox) == []
    assert "plugh" not in await app.dump()
    assert await rows(app, "ana") == [("xyzzy", 1, True)]
    await app.execute("update tocsin.batches set due_at = now(), ready_at = now()")
    await expire_rows(app)
    assert "xyzzy" not in await app.dump()


@from_release("1.1")
async def test_the_keys_of_erased_secrets_are_kept_only_as_hashes(app, sandbox, daemons, release):
    catalog = f"""{CATALOG}
        [kinds.link]
        sensitive = true
        email = [{{ user = "to", subject = "Sign in", text = "Hello" }}]
        [kinds.row]
        sensitive = true
        in_app = [{{ user = "to", title = "Hello" }}]"""
    await person(app, "ana")
    old = await release.start(daemons, {}, catalog=catalog)
    for kind, to in ("link", "ana"), ("row", "ana"), ("reminder", "bo@example.org"):
        await app.send(kind, {"to": to}, dedup_key=f"{kind}:plugh")
    await app.until("select not bool_or(holds_secret) from tocsin.events")
    await old.stop()

    await migrate(app.url)

    keys = "select dedup_key, key_hash is not null from tocsin.events order by id"
    assert await app.tuples(keys) == [(None, True), (None, True), ("reminder:plugh", True)]


@from_release("1.1")
async def test_a_key_that_was_retracted_before_goes_with_its_user(app, daemons, release):
    await app.call("enqueue", "notify", {"user": "ana", "title": "Hi"}, "welcome:plugh")
    await app.call("retract", "welcome:plugh")
    old = await release.start(daemons, {})
    await app.until("select status = 'cancelled' and not needs_purge from tocsin.events")
    await old.stop()
    await migrate(app.url)
    assert "plugh" in await app.dump()

    await app.call("delete_user", "ana")
    await daemons.start()

    await app.until("select dedup_key is null from tocsin.event_status")
