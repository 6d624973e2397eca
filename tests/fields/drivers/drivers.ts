// Enqueues through each library in a transaction that commits, and then in one that does not.
import knex from "knex";
import pg from "pg";
import postgres from "postgres";
import { type Connection, enqueue } from "./payloads.js";

const at = new Date("2040-01-31T08:00Z");
const paid = { order: 2n ** 60n, total: "4.50", at, notes: ["? $1\0 " + "🎁".slice(0, 1)] } as const;

type Work = (connection: Connection) => Promise<void>;

async function use(name: string, inTransaction: (work: Work) => Promise<unknown>) {
  await inTransaction(async (db) => {
    console.log(name, await enqueue(db, "paid", paid, { dedupKey: name, runAt: at, replace: true }));
  });
  await inTransaction(async (db) => {
    await enqueue(db, "paid", paid);
    throw "undo";
  }).catch((error) => error === "undo" || Promise.reject(error));
}

const pool = new pg.Pool();
await use("pg", async (work) => {
  const client = await pool.connect();
  try {
    await client.query("begin");
    await work(client);
    await client.query("commit");
  } finally {
    client.release(true);
  }
});
const sql = postgres();
await use("postgres", (work) => sql.begin((transaction) => work(transaction)));
const builder = knex({ client: "pg", connection: {} });
await use("knex", (work) => builder.transaction((transaction) => work(transaction)));
await Promise.all([pool.end(), sql.end(), builder.destroy()]);
