"""The daemon, with a retraction that lands just before a batch's payloads are read."""

from commands.cli.main import main
from storage.batches import joining

RETRACTING = ("-m", "tests.support.retracting_daemon")
RETRACT_DOOMED = """with taken as (delete from public.doomed returning key)
    select tocsin.retract(key) from taken"""


async def prepare(app):
    await app.execute("create table public.doomed (key text)")


async def doom(app, key):
    await app.execute("insert into public.doomed values ($1)", key)


async def retract_first(source, *terms, payloads=joining.payloads):
    await source.fetch(RETRACT_DOOMED)
    return await payloads(source, *terms)


if __name__ == "__main__":
    joining.payloads = retract_first
    main()
