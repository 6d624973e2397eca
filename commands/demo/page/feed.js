// What came of each act, newest first.

import { byId, clock, drawList, h } from "./view.js";

export function drawFeed(entries, users) {
  // Headings and lines are drawn apart, so that a late arrival does not close an open row.
  const newestFirst = entries.toReversed();
  const list = byId("feed");
  drawList(list, newestFirst.map(({ lines, ...heading }) => heading), drawEntry);
  newestFirst.forEach(({ lines }, position) => {
    drawList(list.children[position].lastChild, lines, (line) => drawLine(line, users));
  });
}

function drawEntry({ at, call, headline, text }) {
  return h(
    "li",
    { class: "entry" },
    h("header", {}, h("b", {}, headline), h("code", {}, call), clock(new Date(at * 1000))),
    text && h("p", { class: call === "retract" ? "retracted" : "quote", dir: "auto" }, text),
    h("ul"),
  );
}

function drawLine({ user, kind, label, text, reason, check, payload }, users) {
  const cells = [
    h("span", { class: "label" }, label),
    h("span", { class: "who" }, users[user]?.name ?? "Server"),
    h("span", { class: "what" }, text, reason && " ", reason && h("code", {}, reason)),
  ];
  if (!payload) return h("li", { "data-kind": kind }, h("div", { class: "line" }, ...cells));
  const summary = h("summary", { class: "line", title: check }, ...cells);
  const proof = h("p", { class: "check" }, `At the stand-in: ${check}`);
  return h("li", { "data-kind": kind }, h("details", {}, summary, proof, h("pre", {}, payload)));
}
