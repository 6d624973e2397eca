// Call each of these in a transaction, so that Tocsin hears only of what commits.
import type { ClientBase } from "pg";
import { enqueue } from "./payloads.js";

export async function saveAgent(db: ClientBase, name: string, email: string) {
  const { rows } = await db.query<{ id: number }>(
    "insert into agents (name, email) values ($1, $2) on conflict (email) do update set name = $1 returning id",
    [name, email],
  );
  await db.query("select tocsin.set_user($1, $2)", [rows[0].id, { name, email }]);
  return rows[0].id;
}

export async function deleteAgent(db: ClientBase, id: number) {
  await db.query("delete from agents where id = $1", [id]);
  await db.query("select tocsin.delete_user($1)", [id]);
}

export async function openTicket(db: ClientBase, subject: string, assignee: number) {
  const { rows } = await db.query<{ id: number }>(
    "insert into tickets (subject, assignee) values ($1, $2) returning id",
    [subject, assignee],
  );
  return rows[0].id;
}

export async function setDeadline(db: ClientBase, ticket: number, dueAt: Date) {
  const { rows } = await db.query<{ subject: string; assignee: number }>(
    "update tickets set due_at = $2 where id = $1 returning subject, assignee",
    [ticket, dueAt],
  );
  const { subject, assignee } = rows[0];
  const options = { dedupKey: `ticket:${ticket}:due`, runAt: dueAt, replace: true };
  await enqueue(db, "ticket.due", { ticket, assignee, subject }, options);
}

// Closing needs no call to Tocsin, since the catalog's `still` reads this column.
export async function closeTicket(db: ClientBase, ticket: number) {
  await db.query("update tickets set is_closed = true where id = $1", [ticket]);
}
