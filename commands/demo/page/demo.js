// Keeps the page in step with the demo's state, and sends it what the visitor does.

import { Chat } from "./chat.js";
import { drawFeed } from "./feed.js";
import { People } from "./people.js";
import { byId } from "./view.js";

// It polls because the bells' four streams leave a browser only two connections to the daemon.
const POLL_INTERVAL = 400;

const chat = new Chat(act);
const people = new People(act, (item) => chat.reveal(item.message_id));
let latestRequest = 0;

/** Resolves to whether it was done. */
async function act(user, action, body = {}) {
  let problem = "";
  try {
    const request = { method: "POST", body: JSON.stringify(body) };
    const response = await fetch(`/demo/${user}/${action}`, request);
    if (!response.ok) problem = `That didn’t work: ${(await response.json()).detail}.`;
  } catch {
    problem = "The demo has stopped. Run “tocsin demo” again.";
  }
  byId("problem").textContent = problem;
  refresh();
  return !problem;
}

async function refresh() {
  const request = ++latestRequest;
  const state = await fetch("/demo/state")
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  if (request !== latestRequest) return;

  const status = byId("status");
  const word = state ? "Live" : "Stopped";
  if (status.textContent !== word) status.textContent = status.dataset.state = word;
  if (!state) return;

  const users = Object.fromEntries(state.people.map((person) => [person.id, person]));
  byId("unread-after").textContent = state.unread_after;
  people.draw(state.people);
  chat.draw(state, users);
  drawFeed(state.feed, users);
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_INTERVAL);
}

poll();
