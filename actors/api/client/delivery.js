// The preferences for whole media, and the pause.

import { connections } from "./contacts.js";
import { h, hasFocus, section, setText, setting, textButton, toggle } from "./dom.js";
import { Times, laterTimes } from "./times.js";

const PUSH_HINTS = {
  on: "pushHint",
  off: "pushHint",
  denied: "pushDenied",
  unsupported: "pushUnsupported",
  development: "pushDevelopment",
};
// A longer timer would overflow, and fire at once.
const LONGEST_TIMER = 2 ** 31 - 1;
const LONG_AGO = new Date(0).toISOString();

export function delivery(form) {
  const { text, media } = form;
  const switches = media.map((medium) => {
    if (medium === "push") return pushSwitch(form);
    const { element, input } = toggle(form.nameOf(medium), (on) => form.save({ [medium]: on }));
    form.onPaint((values) => (input.checked = values[medium]));
    return element;
  });
  return section(text.delivery, ...switches, ...connections(form));
}

function pushSwitch(form) {
  const { client, text, options } = form;
  // Not queued: the permission prompt must come straight from the click, and may be ignored.
  const switchPush = async (on) => {
    input.ariaBusy = "true";
    const succeeded = await options.attempt(on ? client.enable() : client.disable());
    if (succeeded) form.values.push = on;
    input.ariaBusy = null;
    await form.refreshPush();
    if (succeeded) options.saved();
  };
  const { element, input, hint } = toggle(text.push, switchPush);
  input.addEventListener("click", (event) => input.ariaBusy && event.preventDefault());
  form.onPaint((values) => {
    const state = form.pushState;
    element.hidden = state === "unused";
    input.disabled = !["on", "off"].includes(state);
    if (!input.ariaBusy) input.checked = state === "on" && values.push;
    setText(hint, text[PUSH_HINTS[state]] ?? "");
  });
  return element;
}

export function pause(form) {
  const { text } = form;
  const times = new Times(text);
  const isPaused = (until) => new Date(until) > Date.now();
  const { element, hint } = setting("div", text.pause);
  const starts = Object.keys(laterTimes()).map((name) =>
    textButton("button", text[name], () => form.save({ paused_until: laterTimes()[name] })),
  );
  const resume = textButton("button primary", text.resume, () => {
    form.switchOff("paused_until", isPaused, LONG_AGO);
  });
  const buttons = h("div", { class: "actions", role: "group", "aria-label": text.pause }, ...starts, resume);
  let ending;
  form.onPaint(({ paused_until: until }) => {
    const [paused, focused] = [isPaused(until), hasFocus(buttons)];
    clearTimeout(ending);
    if (paused) ending = setTimeout(() => form.paint(), Math.min(new Date(until) - Date.now(), LONGEST_TIMER));
    const hasTurned = resume.hidden === paused;
    for (const start of starts) start.hidden = paused;
    resume.hidden = !paused;
    setText(hint, paused ? text.pausedUntil(times.upcoming(new Date(until))) : text.pauseHint);
    if (focused && hasTurned) (paused ? resume : starts[0]).focus();
  });
  return section(null, element, h("div", { class: "details" }, buttons));
}
