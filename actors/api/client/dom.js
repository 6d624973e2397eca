// Builds elements without parsing any markup, so that text can only ever be text.

const SVG = "http://www.w3.org/2000/svg";
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

// Strokes on a 24 by 24 grid.
const ICONS = {
  bell: "M4.5 17.5h15l-1.7-3V9.8a5.8 5.8 0 0 0-11.6 0v4.7zM10 20.5q2 1.5 4 0M12 4V2.7",
  message: "M7 4.5h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3h-5L7.5 20v-3.5H7a3 3 0 0 1-3-3v-6a3 3 0 0 1 3-3",
  mention: `${ring(12, 12, 3.5)}M15.5 8.5V13a2.5 2.5 0 0 0 5 0v-1a8.5 8.5 0 1 0-4 7.2`,
  channel: "M10.5 4l-2 16M15.5 4l-2 16M5 9h15M4 15h15",
  reply: "M9.5 6l-5 5 5 5M4.5 11H14a5.5 5.5 0 0 1 5.5 5.5V18",
  reaction: `${ring(12, 12, 8.5)}M8.5 14q3.5 3.7 7 0M9.2 9.5v.6M14.8 9.5v.6`,
  keyword: "M12 3.5l2.2 6.3 6.3 2.2-6.3 2.2-2.2 6.3-2.2-6.3L3.5 12l6.3-2.2z",
  settings: `M4 7.5h8.5M17.5 7.5H20M4 16.5h2.5M11.5 16.5H20${ring(15, 7.5, 2.5)}${ring(9, 16.5, 2.5)}`,
  check: "M5.5 12.5l4.2 4.2 8.8-9.4",
  checks: "M2.5 12.5l4.2 4.2 8.8-9.4M11.5 15.5l1.2 1.2 8.8-9.4",
  back: "M14.5 5.5L8 12l6.5 6.5",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  dots: `${ring(5.5, 12, 0.7)}${ring(12, 12, 0.7)}${ring(18.5, 12, 0.7)}`,
  clock: `${ring(12, 12, 8.5)}M12 7.5V12l3 2`,
  archive: "M3.5 5h17v4h-17zM5 9v8a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9M10 13h4",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  warning: `${ring(12, 12, 8.5)}M12 7.8v5M12 16v.2`,
};

/** `h("a", {href, onclick}, "text", child)`. Attributes that are false or null are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else setAttribute(element, name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export function setAttribute(element, name, value) {
  if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

/** Leaves equal text alone, which keeps a selection and spares screen readers a repeat. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: `tool ${name}`, "aria-label": label, title: label };
  return h("button", { ...attributes, onclick }, icon(name));
}

export function textButton(kind, label, onclick) {
  return h("button", { type: "button", class: kind, onclick }, label);
}

/** A label over a hint, and perhaps a control beside them. */
export function setting(tag, label, hintText = "", control = null) {
  const hint = h("small", {}, hintText);
  return { element: h(tag, { class: "setting" }, h("span", {}, label, hint), control), hint };
}

export function toggle(label, onchange, hintText) {
  const input = h("input", { type: "checkbox", role: "switch", onchange: () => onchange(input.checked) });
  return { ...setting("label", label, hintText, input), input };
}

/** `choices` are pairs of a value and its label, here and in `radios`. */
export function select(choices, onchange) {
  const options = choices.map(([value, label]) => h("option", { value }, label));
  return h("select", { onchange: ({ target }) => onchange(target.value) }, ...options);
}

/** `name` is also its class and its part. */
export function radios(name, label, choices, onchange) {
  const labels = new Map(choices.map(([value, words]) => [value, h("span", {}, words)]));
  const inputs = Array.from(labels.keys(), (value) =>
    h("input", { type: "radio", name, value, onchange: () => onchange(value) }),
  );
  const children = inputs.map((input) => h("label", {}, input, labels.get(input.value)));
  const attributes = { class: name, part: name, role: "radiogroup", "aria-label": label };
  const select = (value) => inputs.forEach((input) => (input.checked = input.value === value));
  return { element: h("div", attributes, ...children), labels, select };
}

export function section(heading, ...children) {
  return h("section", {}, heading && h("h3", {}, heading), ...children);
}

/** What fills a view that has nothing else to show. */
export function blank(iconName, heading, hint, action) {
  const mark = h("span", { class: "mark" }, icon(iconName));
  return h("div", { class: "blank" }, mark, h("strong", {}, heading), h("p", {}, hint), action);
}

/** What fills a view that could not be loaded. */
export function failure(error, text, retry) {
  if (error.code === "unauthorized") return blank("warning", text.signedOut, text.signedOutHint);
  const button = textButton("button", text.retry, retry);
  return blank("warning", text.loadFailed, text.loadFailedHint, button);
}

export function skeleton(label) {
  const rows = [1, 2, 3].map(() => h("div", {}, h("i"), h("i"), h("i")));
  return h("div", { class: "skeleton", role: "progressbar", "aria-label": label }, ...rows);
}

export function hasFocus(element) {
  return element.contains(element.getRootNode().activeElement ?? null);
}
