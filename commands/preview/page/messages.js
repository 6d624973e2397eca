// Draws one message, in the shape that its medium asked for.

import { h } from "/demo/view.js";
import { letter } from "./letter.js";

const WEB = /^https?:/i;
const LOOKS = { row: note, banner: note, bubble: note, post: note, letter };

export function drawMessage(message) {
  const facts = [message.to && `to ${message.to}`, message.locale, ...message.notes];
  const header = h(
    "header",
    {},
    h("h3", { class: "label" }, message.medium),
    message.envelope && h("code", {}, message.envelope),
    h("p", {}, facts.filter(Boolean).join(" · ")),
  );
  const look = message.left_out ? "none" : message.look;
  const content = message.left_out
    ? h("p", { class: "nothing" }, `Nothing is sent, as ${message.left_out}`)
    : LOOKS[look](message, definitions(message.details));
  const warnings = message.warnings.map((text) => h("p", { class: "warning" }, `Warning: ${text}`));
  const card = { class: "card", "data-look": look, lang: message.locale };
  return h("article", card, header, ...warnings, content);
}

export function definitions(details) {
  const lines = Object.entries(details).filter(([, value]) => value);
  return h("dl", {}, ...lines.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

function note({ title, body, url, image, actions }, details) {
  const buttons = actions.map((action) => h("span", { title: action.url }, action.label));
  const text = h(
    "div",
    { dir: "auto" },
    title && h("h4", {}, title),
    body && h("p", {}, body),
    image && picture(image),
    buttons.length && h("div", { class: "actions" }, ...buttons),
  );
  const icon = h("img", { class: "icon", src: "/demo/icon.svg", alt: "" });
  const shape = h("div", { class: "ground" }, h("div", { class: "note" }, icon, text));
  if (url) details.prepend(h("dt", {}, "Opens"), h("dd", {}, url));
  if (image) details.append(h("dt", {}, "Image"), h("dd", {}, image));
  return h("div", {}, shape, details);
}

function picture(src) {
  const missing = h("span", { class: "picture" }, "The image could not be loaded");
  const onerror = (event) => event.target.replaceWith(missing);
  return WEB.test(src) ? h("img", { class: "picture", src, alt: "", onerror }) : missing;
}
