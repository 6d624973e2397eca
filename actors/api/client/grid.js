// The preference grid: a row for each category, and a column for each medium.

import { h, icon, section, select } from "./dom.js";
import { DIGESTS, zoneIfNone } from "./schedule.js";
import { categoryLabel } from "./strings.js";

const CHAT_CATEGORIES = ["mentions", "messages", "reactions"];

export function grid(form) {
  const { text, values, media } = form;
  const known = Object.keys(values.categories);
  const names = new Set([...CHAT_CATEGORIES.filter((name) => known.includes(name)), ...known]);
  const shown = [...names].filter((name) => values.labels[name].used && text.categories[name] !== null);
  if (!shown.length) return "";

  const headings = media.map((medium) => h("span", { class: classOf(form, medium) }, form.nameOf(medium, "Column")));
  const top = h("div", { class: "cells", "aria-hidden": "true" }, ...headings);
  const rows = shown.map((name) => row(form, name, media));
  const element = section(null, h("div", { class: "topic" }, h("h3", {}, text.topics), top), ...rows);
  element.classList.add("grid");
  return element;
}

function row(form, name, media) {
  const { text, values } = form;
  const label = categoryLabel(text, name, values.labels);
  const { description, locked, media: offered } = values.labels[name];
  const isOn = ({ categories }) => categories[name] ?? true;

  const onchange = () => form.save({ categories: { [name]: input.checked } });
  const input = h("input", { type: "checkbox", role: "switch", disabled: locked, onchange });
  form.onPaint((values) => (input.checked = isOn(values)));
  const cells = media.map((medium) => {
    if (!offered.includes(medium)) return h("span", { class: classOf(form, medium) });
    const { control, show } = (medium === "email" ? choiceCell : checkCell)(text, (value) => {
      const patch = { media: { [name]: { [medium]: value } } };
      form.save(DIGESTS.includes(value) ? { ...patch, ...zoneIfNone(form.values) } : patch);
    });
    control.ariaLabel = text.cell(label, form.nameOf(medium, "Column"));
    form.onPaint((values) => {
      show(values.media[name]?.[medium] ?? true);
      control.disabled = locked || !isOn(values) || !values[medium];
    });
    return h("label", { class: classOf(form, medium), "data-column": form.nameOf(medium, "Column") }, control);
  });
  return h(
    "div",
    { class: "topic", role: "group", "aria-label": label },
    h("label", { class: "name" }, input, h("span", { dir: "auto" }, label)),
    h("div", { class: "cells" }, ...cells),
    description && h("small", { dir: "auto" }, description),
    locked && h("small", { class: "locked" }, icon("lock"), text.locked),
  );
}

function classOf({ values }, medium) {
  return medium in values.contacts ? "contact" : medium;
}

function checkCell(text, save) {
  const control = h("input", { type: "checkbox", onchange: () => save(control.checked) });
  return { control, show: (value) => (control.checked = value) };
}

function choiceCell(text, save) {
  const values = { on: true, daily: "daily", weekly: "weekly", off: false };
  const choices = Object.keys(values).map((name) => [name, text[name]]);
  const control = select(choices, (name) => save(values[name]));
  const show = (value) => (control.value = Object.keys(values).find((name) => values[name] === value));
  return { control, show };
}
