"""What `--profile` records of a trial."""

import asyncio
import shutil
import signal
from contextlib import asynccontextmanager

COSTLIEST = """
select total_exec_time, total_plan_time, calls, rows, query from pg_stat_statements
order by total_exec_time + total_plan_time desc limit 25
"""
SERVER_SETTINGS = """
shared_preload_libraries = 'pg_stat_statements'
pg_stat_statements.track_planning = on
"""


def load_statistics(cluster):
    cluster.stop()
    (cluster.directory / "data/postgresql.auto.conf").write_text(SERVER_SETTINGS)
    cluster.start()


@asynccontextmanager
async def profiled(stem, connection, pid):
    await connection.execute("create extension pg_stat_statements")
    await connection.execute("select pg_stat_statements_reset()")
    spy = None
    if program := shutil.which("py-spy"):
        options = ["--nonblocking", "--format=raw", f"--output={stem}.stacks", f"--pid={pid}"]
        spy = await asyncio.create_subprocess_exec(
            program, "record", *options, stdout=asyncio.subprocess.DEVNULL
        )
    try:
        yield
    finally:
        if spy and spy.returncode is None:
            spy.send_signal(signal.SIGINT)
            await spy.wait()
    stem.with_suffix(".sql").write_text(
        "".join(
            f"-- {running:.0f} ms running, {planning:.0f} ms planning, {calls} calls, {rows} rows\n"
            f"{query};\n\n"
            for running, planning, calls, rows, query in await connection.fetch(COSTLIEST)
        )
    )
