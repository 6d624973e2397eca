import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import { deleteAgent, openTicket, saveAgent, setDeadline } from "./helpdesk.js";
import { enqueue } from "./payloads.js";
import { install } from "./schema.js";

// PGHOST, PGDATABASE and the like name an empty database, which each test leaves empty.
function databaseTest(name: string, body: (db: pg.Client) => Promise<void>) {
  test(name, async (t) => {
    const db = new pg.Client();
    await db.connect();
    t.after(() => db.end());
    await db.query("begin; set local tocsin.strict = on");
    await install(db);
    await body(db);
  });
}

databaseTest("moving a deadline moves its reminder", async (db) => {
  const ticket = await openTicket(db, "No sound", await saveAgent(db, "Ana", "ana@example.org"));
  await setDeadline(db, ticket, new Date("2040-05-01T10:00Z"));
  await setDeadline(db, ticket, new Date("2040-05-02T15:00Z"));

  const { rows } = await db.query("select kind, run_at from tocsin.outbox");
  assert.deepEqual(rows, [{ kind: "ticket.due", run_at: new Date("2040-05-02T15:00Z") }]);
});

databaseTest("a misspelt field is refused", async (db) => {
  // @ts-expect-error: the compiler refuses it first.
  const call = enqueue(db, "ticket.due", { ticket: 1, asignee: 1, subject: "No sound" });
  await assert.rejects(call, /unknown field 'asignee'; did you mean 'assignee'\?/);
});

databaseTest("agents are kept in step", async (db) => {
  const names = async () => (await db.query("select name from tocsin.users")).rows;
  await saveAgent(db, "Ana", "ana@example.org");
  const ana = await saveAgent(db, "Ana Lima", "ana@example.org");
  assert.deepEqual(await names(), [{ name: "Ana Lima" }]);
  await deleteAgent(db, ana);
  assert.deepEqual(await names(), []);
});
