// The preferences that go by the user's clock: digests, quiet hours and days, and the time zone.

import { h, hasFocus, radios, section, select, setText, setting, textButton, toggle } from "./dom.js";
import { WEEKDAYS, weekdayName } from "./times.js";

export const DIGESTS = ["daily", "weekly"];

const FIRST_WINDOW = { start: "22:00", end: "07:00" };
// To the daemon, equal times are a window that never opens.
const NO_WINDOW = { start: "00:00", end: "00:00" };

const browserZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneName = (zone) => zone.replaceAll("_", " ");
const hasWindow = (hours) => Boolean(hours) && hours.start !== hours.end;
const isQuiet = (hours) => hasWindow(hours) || Boolean(hours?.days?.length);
const usesDigest = ({ media }, kinds = DIGESTS) =>
  Object.values(media).some(({ email }) => kinds.includes(email));

/** A user with no zone gets the browser's. One that they have is theirs to replace. */
export const zoneIfNone = ({ timezone }) => (timezone ? {} : { timezone: browserZone() });

function timeField(form, onchange) {
  const changed = () => input.value && onchange(input.value);
  const input = h("input", { type: "time", required: true, onchange: changed, onblur: () => form.paint() });
  // Not under the user's fingers.
  return { input, show: (value) => hasFocus(input) || (input.value = value) };
}

export function digestTime(form) {
  const { text } = form;
  const at = timeField(form, (at) => form.save({ digest: { at } }));
  const names = WEEKDAYS.map((day) => [day, weekdayName(text.locale, day, "long")]);
  const day = select(names, (day) => form.save({ digest: { day } }));
  const dayField = h("label", {}, text.digestDay, day);
  const fields = h("div", { class: "times" }, h("label", {}, text.digestTime, at.input), dayField);
  const { element: heading } = setting("div", text.digests, text.digestsHint);
  const element = section(null, heading, h("div", { class: "details" }, fields));
  form.onPaint((values) => {
    element.hidden = !usesDigest(values);
    dayField.hidden = !usesDigest(values, ["weekly"]);
    at.show(values.digest.at);
    day.value = values.digest.day;
  });
  return element;
}

export function quietHours(form) {
  const { text } = form;
  let [lastWindow, lastMode] = [FIRST_WINDOW, "hold"];

  // With `days` as a change, the daemon amends the hours that are in effect, and keeps the rest.
  const amend = (part) => {
    const mode = isQuiet(form.values.quiet_hours) ? {} : { mode: lastMode };
    form.save({ quiet_hours: { ...mode, days: {}, ...part }, ...zoneIfNone(form.values) });
  };

  const quiet = toggle(text.quietHours, (on) => amend(on ? lastWindow : NO_WINDOW), text.quietHoursHint);
  const clash = h("small", { class: "warning", role: "alert" });
  const saveWindow = () => {
    const times = { start: start.input.value, end: end.input.value };
    setText(clash, hasWindow(times) ? "" : text.equalTimes);
    if (hasWindow(times)) amend(times);
  };
  const [start, end] = [timeField(form, saveWindow), timeField(form, saveWindow)];
  const fields = [h("label", {}, text.from, start.input), h("label", {}, text.until, end.input)];
  const times = h("div", { class: "details" }, h("div", { class: "times" }, ...fields), clash);

  const days = WEEKDAYS.map((value) => {
    const onchange = ({ target }) => amend({ days: { [target.checked ? "add" : "remove"]: [value] } });
    const name = weekdayName(text.locale, value, "long");
    return h("input", { type: "checkbox", value, "aria-label": name, onchange });
  });
  const dayLabels = days.map((box) => h("label", {}, box, weekdayName(text.locale, box.value, "short")));
  const week = h("div", { class: "days", role: "group", "aria-label": text.quietDays }, ...dayLabels);

  const choices = ["hold", "suppress"].map((mode) => [mode, text[mode]]);
  const modes = radios("choice", text.mode, choices, (mode) => amend({ mode }));
  const modeHint = h("small", { id: "mode-hint" });
  modes.element.setAttribute("aria-describedby", modeHint.id);
  const mode = h("div", { class: "details" }, modes.element, modeHint);

  form.onPaint(({ quiet_hours: hours }) => {
    quiet.input.checked = hasWindow(hours);
    times.hidden = !hasWindow(hours);
    mode.hidden = !isQuiet(hours);
    if (hasWindow(hours)) lastWindow = { start: hours.start, end: hours.end };
    else setText(clash, "");
    // Equal times stay as they were typed, since the other may be about to change.
    if (!clash.textContent) {
      start.show(lastWindow.start);
      end.show(lastWindow.end);
    }
    for (const box of days) box.checked = Boolean(hours?.days?.includes(box.value));
    lastMode = hours?.mode ?? lastMode;
    modes.select(lastMode);
    setText(modeHint, text[`${lastMode}Hint`]);
  });
  const { element: daysHeading } = setting("div", text.quietDays, text.quietDaysHint);
  return section(null, quiet.element, times, daysHeading, h("div", { class: "details" }, week), mode);
}

export function timeZone(form) {
  const { text } = form;
  const words = h("span", { tabindex: -1 });
  const useBrowsers = textButton("link", text.useTimeZone(zoneName(browserZone())), () => {
    words.focus();
    form.save({ timezone: browserZone() });
  });
  const element = section(null, h("small", { class: "zone" }, words, useBrowsers));
  form.onPaint((values) => {
    const { timezone, timezone_usable: isUsable = Boolean(timezone) } = values;
    element.hidden = !isQuiet(values.quiet_hours) && !usesDigest(values);
    words.classList.toggle("warning", !isUsable);
    setText(words, isUsable ? text.timeZone(zoneName(timezone)) : text.noTimeZone);
    useBrowsers.hidden = timezone === browserZone();
  });
  return element;
}
