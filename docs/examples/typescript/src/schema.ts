import { execFileSync } from "node:child_process";
import type { ClientBase } from "pg";

export async function install(db: ClientBase) {
  await db.query(execFileSync("tocsin", ["migrate", "--sql"], { encoding: "utf8" }));
  await db.query(`
    create table agents (id serial primary key, name text not null, email text not null unique);
    create table tickets (
      id serial primary key,
      subject text not null,
      assignee int not null references agents on delete cascade,
      due_at timestamptz,
      is_closed boolean not null default false
    )`);
}
