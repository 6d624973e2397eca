// The look of the preferences.

export default `
section { padding: 8px 16px; }
section + section { border-top: 1px solid var(--line); }
section:has(.zone) { padding-top: 0; border: 0; }
h3 { padding: 6px 0 2px; color: var(--muted); font-size: 12px; font-weight: 600; }
.setting {
  display: flex; align-items: center; justify-content: space-between; gap: 16px;
  padding: 7px 0; font-weight: 500; overflow-wrap: anywhere;
}
.preferences label:has([type="checkbox"]:enabled) { cursor: pointer; }
[role="switch"] {
  appearance: none; flex: none; width: 36px; height: 21px; border-radius: 11px; cursor: inherit;
  background: radial-gradient(circle, var(--surface) 7.5px, transparent 8.25px) 0 0 / 21px no-repeat
    color-mix(in srgb, var(--muted) 62%, var(--surface));
}
[role="switch"]:checked { background-color: var(--accent); background-position: 100% 0; }
[role="switch"]:disabled { opacity: .4; }
.details { display: grid; gap: 8px; padding: 2px 0 8px; }
.times, .details form { display: flex; gap: 8px; }
.times { flex-wrap: wrap; }
.times label { display: grid; gap: 3px; flex: 1 1 130px; color: var(--muted); font-size: 12.5px; }
[type="time"], [type="text"], select {
  width: 100%; min-width: 0; height: 36px; padding: 0 10px; border-radius: 8px;
  border: 1px solid color-mix(in srgb, var(--muted) 40%, transparent);
  background: var(--surface); color: var(--text); font-size: 14px;
}
:is([type="time"], [type="text"], select):focus-visible { outline-offset: -1px; }
::placeholder { color: var(--muted); }
.warning { color: var(--danger); }
.warning:empty { position: absolute; }
.zone { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; }
.zone .link { padding-block: 3px; font-size: inherit; }
.choice { display: flex; padding: 3px; border-radius: 10px; background: var(--hover); }
.choice label, .days label {
  flex: 1; padding: 6px; border-radius: 7px;
  color: var(--muted); font-size: 13px; font-weight: 550; text-align: center;
}
.choice label:has(:checked) {
  background: light-dark(var(--surface), var(--line)); color: var(--text); box-shadow: 0 1px 3px #0002;
}
.days { display: flex; gap: 4px; }
.days label { padding-inline: 0; background: var(--hover); }
.days label:has(:checked) { background: var(--accent); color: var(--surface); }
.chips { display: flex; flex-wrap: wrap; gap: 6px; }
.chips li {
  display: flex; align-items: center; padding-inline: 11px 2px; border-radius: 14px;
  background: var(--tint); font-size: 13px; overflow-wrap: anywhere;
}
.chips .tool { width: 26px; height: 26px; border-radius: 50%; }
.chips svg { width: 14px; height: 14px; }

/* The grid */
.grid { container-type: inline-size; }
.topic { display: grid; grid-template-columns: minmax(0, 1fr) auto; align-items: center; gap: 0 8px; }
.topic[role] { padding: 5px 0; }
.topic:not([role]) { position: sticky; top: 0; z-index: 1; background: var(--surface); }
.topic small { grid-column: 1 / -1; padding-inline-start: 46px; overflow-wrap: anywhere; }
.name { display: flex; align-items: center; gap: 10px; font-weight: 500; overflow-wrap: anywhere; }
.cells { display: flex; gap: 2px; max-width: 100%; margin-inline-start: auto; }
.cells > * { display: grid; place-items: center; width: 42px; }
.cells > .email { width: 94px; }
.cells > .contact { width: 62px; min-width: 0; text-align: center; }
.cells span, .cells label::before { padding: 6px 0 2px; color: var(--muted); font-size: 12px; font-weight: 600; }
.cells input { width: 17px; height: 17px; accent-color: var(--accent); cursor: inherit; }
.cells select { height: 30px; padding: 0 4px; font-size: 13px; }
.cells :disabled { opacity: .5; }
.locked { display: flex; align-items: center; gap: 4px; }
.locked svg { width: 13px; height: 13px; }
@container (max-width: 460px) {
  .topic:has(.cells > :nth-child(4)) { grid-template-columns: minmax(0, 1fr); }
  .cells:has(> :nth-child(4)) { order: 1; margin-top: 2px; }
}
@container (max-width: 350px) {
  .topic:has(.contact) { grid-template-columns: minmax(0, 1fr); }
  .cells:has(.contact) { order: 1; }
}
@container (max-width: 320px) {
  .topic:has(.sms) { grid-template-columns: minmax(0, 1fr); }
  .cells:has(.sms) { order: 1; }
  .topic[role] + .topic { border-top: 1px solid var(--line); }
  /* The grid is long here, and on a full page its headings cannot stay in view. */
  .topic:not([role]) { position: static; }
  .topic:not([role]) .cells { display: none; }
  .cells label { grid-template-rows: auto 1fr; }
  .cells label::before { content: attr(data-column); font-weight: 400; }
}
@container (min-width: 560px) {
  .topic[role] { padding: 8px 0; }
  .cells { gap: 20px; }
}

@media (max-width: 480px) {
  .setting { padding: 10px 0; }
  /* Below 16px, iOS zooms in on a focused field. */
  [type="time"], [type="text"], select, .cells select { height: 42px; font-size: 16px; }
  .cells > .email { width: 100px; }
  .days label { padding-block: 11px; }
}
@media (prefers-reduced-motion: no-preference) {
  [role="switch"] { transition: background .15s; }
}
@media (forced-colors: active) {
  [role="switch"] { appearance: auto; }
  .chips li { outline: 1px solid; }
}
`;
