"""Enqueues through each library in a transaction that commits, and then in one that does not."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import asyncpg
import django.db
import psycopg
import psycopg2
import sqlalchemy
from django.conf import settings
from payloads import enqueue, enqueue_async
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

AT = datetime(2040, 1, 31, 8, tzinfo=UTC)
PAID = {"order": UUID(int=1), "total": Decimal("4.50"), "at": AT, "notes": ("%s :a\0 \ud83c",)}


def send(how, connection, name):
    return how(connection, "paid", PAID, dedup_key=name, run_at=AT, replace=True)


def use(name, connection, transaction=None):
    print(name, send(enqueue, connection, name))
    (transaction or connection).commit()
    enqueue(connection, "paid", PAID)
    (transaction or connection).rollback()


async def use_async(name, connection):
    print(name, await send(enqueue_async, connection, name))
    await connection.commit()
    await enqueue_async(connection, "paid", PAID)
    await connection.rollback()


async def main():
    await use_async("async-psycopg", await psycopg.AsyncConnection.connect())
    engine = create_async_engine("postgresql+asyncpg://")
    async with AsyncSession(engine) as session:
        await use_async("async-session", session)
    await engine.dispose()
    connection = await asyncpg.connect()
    print("asyncpg", await send(enqueue_async, connection, "asyncpg"))
    await connection.execute("begin")
    await enqueue_async(connection, "paid", PAID)
    await connection.close()


use("psycopg", plain := psycopg.connect())
use("dict-cursor", plain.cursor(row_factory=dict_row), plain)
use("psycopg2", psycopg2.connect(""))
use("session", Session(sqlalchemy.create_engine("postgresql+psycopg2://")))
use("core", sqlalchemy.create_engine("postgresql+psycopg://").connect())
database = {"ENGINE": "django.db.backends.postgresql", "NAME": plain.info.dbname}
settings.configure(DATABASES={"default": database | {"AUTOCOMMIT": False}})
use("django", django.db.connection)
asyncio.run(main())
