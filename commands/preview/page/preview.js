// Follows the files and the selection, and asks for a new preview when either changes.

import { setText } from "/client/dom.js";
import { byId, drawList, h } from "/demo/view.js";
import { fillLetters } from "./letter.js";
import { definitions, drawMessage } from "./messages.js";
import { choices, chosen, linkTo, markChoices, oneOf } from "./selection.js";

const POLL_MS = 400;
const TYPING_MS = 150;
const COUNTS = { 1: "1 event", 2: "2", 5: "5" };
const timezone = chosen("timezone") ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
const firstLocale = chosen("locale"); // Dates and money follow it, even with no words in it.
const editor = byId("payload");

let state = { kinds: [] };
let shownKind;
let wanted; // The request that the messages on the page answer, or soon will.
let typing;
const faults = {}; // By route, the server's error, until that route answers again.

const localesNow = () => [...new Set([...state.locales, firstLocale].filter(Boolean))];
const kindNow = () => state.kinds.find(({ name }) => name === chosen("kind")) ?? state.kinds[0];
// An edited payload outlives a save and a refresh. One that is not edited follows the sample.
const edits = new Map(JSON.parse(sessionStorage.getItem("edits")));
const sampleOf = (kind) => kind.sample ?? "{}";

async function follow() {
  try {
    const response = await fetch(`/state?version=${state.version}`);
    const news = await response.json();
    if (news.kinds) state = news;
    drawHealth("state", response.ok ? null : news.detail);
    if (news.kinds) drawCatalog();
    else if (!wanted) draw();
  } catch {
    setStatus("Stopped");
  }
  setTimeout(follow, POLL_MS);
}

function drawHealth(route, error) {
  faults[route] = error;
  const fault = faults.state ?? faults.preview;
  showProblem("fault", fault);
  document.querySelector("main").hidden = !state.kinds.length;
  setStatus(fault ? "Server error" : state.problem ? "Waiting for a fix" : "Live");
}

function setStatus(text) {
  setText(byId("status"), text);
  byId("status").dataset.state = text;
}

function showProblem(id, text) {
  byId(id).hidden = !text;
  setText(byId(id).querySelector("pre"), text ?? "");
}

function drawCatalog() {
  showProblem("broken", state.problem);
  document.body.classList.toggle("stale", Boolean(state.problem));
  if (!state.kinds.length) return;
  setText(
    byId("source"),
    state.path
      ? `Following ${state.path} as you save. Nothing is sent.`
      : "No catalog is set. Name one in tocsin.toml, or with --catalog.",
  );
  const locales = Object.fromEntries(localesNow().map((locale) => [locale, locale]));
  byId("locale").replaceChildren(...choices("locale", locales));
  const { doubts } = state;
  byId("doubts").hidden = !doubts.length;
  byId("doubts").firstChild.textContent = `${doubts.length} ${doubts.length > 1 ? "warnings" : "warning"}`;
  byId("doubts").lastChild.replaceChildren(...doubts.map((doubt) => h("li", {}, doubt)));
  draw();
}

function drawKinds() {
  const words = byId("filter").value.trim().toLowerCase();
  const found = state.kinds.filter(({ name, category }) => `${name} ${category}`.toLowerCase().includes(words));
  drawList(byId("kinds"), found, ({ name, category, fails }) => {
    const note = fails ? h("small", { class: "fails" }, "sample fails") : h("small", {}, category);
    const parts = name.split(/(?<=[._])/).flatMap((part) => [part, h("wbr", {})]);
    return h("li", {}, h("a", { "data-kind": name }, h("span", {}, ...parts), note));
  });
  byId("no-kinds").hidden = found.length > 0;
  const current = kindNow().name;
  for (const link of byId("kinds").querySelectorAll("a")) {
    link.href = linkTo("kind", link.dataset.kind);
    link.ariaCurrent = link.dataset.kind === current ? "page" : null;
  }
}

function draw() {
  const kind = kindNow();
  if (!kind) return;
  if (!chosen("kind")) history.replaceState(null, "", linkTo("kind", kind.name));
  drawKinds();
  if (kind.name !== shownKind) {
    shownKind = kind.name;
    drawList(byId("messages"), [], drawMessage);
    byId("kinds").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }
  setText(byId("kind"), kind.name);
  document.title = `${kind.name} · Tocsin preview`;
  byId("count").hidden = !kind.has_batches;
  const payload = edits.get(kind.name) ?? sampleOf(kind);
  if (editor.value !== payload) editor.value = payload;
  byId("reset").hidden = !edits.has(kind.name);
  const origin = kind.sample ? "The kind’s sample" : "This kind has no sample yet";
  setText(byId("origin"), edits.has(kind.name) ? "Edited here, and not saved" : origin);
  markChoices();
  fillLetters();
  askForPreview(kind, payload);
}

async function askForPreview(kind, body) {
  const query = new URLSearchParams({
    kind: kind.name,
    locale: oneOf("locale", localesNow()),
    count: oneOf("count", Object.keys(COUNTS)),
    timezone,
  });
  const request = `${state.version} ${query} ${body}`;
  if (request === wanted) return;
  wanted = request;
  try {
    const response = await fetch(`/preview?${query}`, { method: "POST", body });
    const answer = await response.json();
    if (request !== wanted) return;
    const isFault = response.status >= 500;
    drawHealth("preview", isFault ? answer.detail : null);
    drawPreview(isFault ? {} : answer);
  } catch {
    if (request === wanted) wanted = null; // It is asked again when the server is back.
  }
}

/** After a mistake the last messages stay, faded, so that the page does not jump as one types. */
function drawPreview({ messages, category, dedup_key, error, detail, is_in_json }) {
  setText(byId("syntax"), is_in_json ? error : "");
  editor.ariaInvalid = Boolean(is_in_json);
  showProblem("failure", is_in_json ? null : (error ?? detail));
  byId("messages").classList.toggle("stale", !messages);
  if (!messages) return;
  drawList(byId("messages"), messages, drawMessage);
  const facts = { Category: category, "Dedup key": dedup_key, Reader: `${state.reader}, in ${timezone}` };
  byId("facts").replaceChildren(...definitions(facts).children);
  markChoices();
  fillLetters();
}

function keepEdit(text) {
  const kind = kindNow();
  if (text === sampleOf(kind)) edits.delete(kind.name);
  else edits.set(kind.name, text);
}

editor.addEventListener("input", () => {
  keepEdit(editor.value);
  clearTimeout(typing);
  typing = setTimeout(draw, TYPING_MS);
});
byId("reset").addEventListener("click", () => {
  keepEdit(sampleOf(kindNow()));
  draw();
  editor.focus();
});
byId("filter").addEventListener("input", drawKinds);
byId("filter").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") byId("kinds").querySelector("a")?.click();
});
addEventListener("hashchange", draw);
addEventListener("pagehide", () => sessionStorage.setItem("edits", JSON.stringify([...edits])));

byId("count").append(...choices("count", COUNTS));
follow();
