// The elements' look. Each --tocsin-* property is the application's to set.

import list from "./styles-list.js";
import preferences from "./styles-preferences.js";

const common = `
:host {
  --accent: var(--tocsin-accent, light-dark(#4353d9, #9aa6ff));
  --surface: var(--tocsin-background, light-dark(#fff, #1b1d24));
  --text: var(--tocsin-text, light-dark(#191c24, #eceef4));
  --muted: var(--tocsin-muted, light-dark(#5d6473, #a0a6b5));
  --line: var(--tocsin-border, light-dark(#e6e8ee, #2e313c));
  --danger: light-dark(#b42318, #ffa69e);
  --hover: color-mix(in srgb, var(--text) 5%, transparent);
  --tint: color-mix(in srgb, var(--accent) 13%, transparent);
  display: inline-block; position: relative; vertical-align: middle; color-scheme: light dark;
}
:host(tocsin-inbox), :host(tocsin-preferences) { display: block; }
:host([theme="light"]) { color-scheme: light; }
:host([theme="dark"]) { color-scheme: dark; }
:host([hidden]), [hidden] { display: none !important; }

* { box-sizing: border-box; }
h2, h3, p, ul { margin: 0; padding: 0; list-style: none; }
button, input, select { font: inherit; color: inherit; margin: 0; }
button { border: 0; padding: 0; background: none; cursor: pointer; }
svg {
  width: 20px; height: 20px; flex: none; fill: none; stroke: currentColor;
  stroke-width: 1.7; stroke-linecap: round; stroke-linejoin: round;
}
small { display: block; font-size: 12.5px; font-weight: 400; color: var(--muted); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
[tabindex="-1"]:focus-visible { outline: none; }
[aria-busy="true"] { opacity: .55; cursor: progress; }
.unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

/* The bell */
.bell {
  position: relative; display: grid; place-items: center; border-radius: 50%;
  width: var(--tocsin-size, 40px); height: var(--tocsin-size, 40px);
}
.bell svg { width: 60%; height: 60%; transform-origin: 50% 12%; }
.bell:disabled { opacity: .45; cursor: default; }
.bell:enabled:hover, .bell[aria-expanded="true"] {
  background: color-mix(in srgb, currentColor 9%, transparent);
}
.badge {
  position: absolute; top: -2px; inset-inline-start: 56%; min-width: 18px; padding: 0 5px;
  border-radius: 9px; background: var(--tocsin-badge, #d92d3f); color: var(--tocsin-badge-text, #fff);
  font-size: 11px; font-weight: 650; line-height: 18px; font-variant-numeric: tabular-nums;
}

/* The panel, and whatever else floats */
.panel, [popover] {
  padding: 0; border: 1px solid var(--line); border-radius: var(--tocsin-radius, 14px);
  background: var(--surface); color: var(--text);
  font: normal 400 14px/1.4 system-ui; font-family: var(--tocsin-font, inherit);
  text-align: start; text-transform: none; letter-spacing: normal; white-space: normal; cursor: auto;
}
[popover] {
  --fitted: min(var(--width), 100vw - 16px);
  --side: clamp(8px, var(--x), 100vw - var(--fitted) - 8px);
  position: fixed; inset: var(--y) var(--side) auto auto; margin: 0;
  width: var(--fitted); max-height: min(720px, 100dvh - var(--y) - 12px);
  box-shadow: 0 2px 6px #0000000d, 0 16px 44px -6px light-dark(#1a1f3630, #000000a0);
}
.up { top: auto; bottom: var(--y); }
.right { right: auto; left: var(--side); }
.panel { --width: var(--tocsin-width, 400px); flex-direction: column; overflow: hidden; }
.panel:popover-open, .embedded, :is(.notice, .toast):popover-open { display: flex; }
.embedded { height: 100%; max-height: inherit; }
.notice { --width: 340px; gap: 10px; padding-block: 12px; padding-inline: 14px 6px; }
.notice > svg { color: var(--danger); }
.notice p { flex: 1; }
.notice strong { display: block; font-weight: 620; }
.notice .tool { margin-top: -7px; }
.toast {
  --width: 420px; inset: auto 0 20px; align-items: center; margin-inline: auto;
  width: fit-content; max-width: var(--fitted); overflow: hidden;
}
.toast .status:not(:empty) { padding: 8px 16px; color: inherit; }
.toast .status:not(:empty) ~ .close { display: none; }
.toast .problem { background: none; }
header {
  display: flex; align-items: center; gap: 4px; flex: none; min-height: 54px;
  padding-inline: 16px 10px; border-bottom: 1px solid var(--line); container: header / inline-size;
}
header:has(~ .list:not([hidden])) { border-color: transparent; }
h2 { margin-inline-end: auto; font-size: 15.5px; font-weight: 650; letter-spacing: -.01em; }
.view { position: relative; overflow-y: auto; scrollbar-width: thin; }
[popover] .view { overscroll-behavior: contain; }
.tool {
  display: grid; place-items: center; flex: none; width: 34px; height: 34px;
  border-radius: 8px; color: var(--muted);
}
.tool:hover { background: var(--hover); color: var(--text); }
.back { margin-inline-start: -8px; }
header .close { display: none; }
.link { padding: 6px 8px; border-radius: 8px; color: var(--accent); font-size: 13px; font-weight: 550; }
.read-all { display: flex; white-space: nowrap; }
.read-all svg { display: none; }
.link:hover { background: var(--tint); }
.button { padding: 7px 14px; border: 1px solid var(--line); border-radius: 8px; font-weight: 550; }
.button:hover, .more:hover { background: var(--hover); }
.actions { display: flex; flex-wrap: wrap; gap: 6px; }
.actions .button {
  padding: 5px 11px; color: inherit; font-size: 13px; text-decoration: none; overflow-wrap: anywhere;
}
.actions :is(.primary, a.button:first-child) {
  border-color: transparent; background: var(--accent); color: var(--surface);
}
/* Groups of inputs that show only their labels. */
:is([role="radiogroup"], .days) label { position: relative; cursor: pointer; }
:is([role="radiogroup"], .days) input {
  position: absolute; inset: 0; width: 100%; height: 100%; opacity: 0; cursor: inherit;
}
:is([role="radiogroup"], .days) label:has(:focus-visible) { outline: 2px solid var(--accent); }
.views label:has(:focus-visible) { outline-offset: -2px; }
.status:not(:empty) { padding-inline: 6px; color: var(--muted); font-size: 13px; }
:is(.problem, .connection):not(:empty) { padding: 8px 16px; font-size: 13px; }
.problem { color: var(--danger); background: color-mix(in srgb, var(--danger) 10%, transparent); }
.connection { color: var(--muted); background: var(--hover); }

@media (max-width: 480px) {
  .panel[popover] {
    inset: 0; width: 100%; height: 100dvh; max-height: none; border: 0; border-radius: 0;
    padding: env(safe-area-inset-top) 0 env(safe-area-inset-bottom); font-size: 15px;
  }
  header .close { display: grid; }
  header .tool { width: 44px; height: 44px; }
  header { gap: 0; padding-inline-end: 4px; }
  .actions .button { padding-block: 9px; }
}
@container header (max-width: 360px) {
  .read-all { padding: 12px; }
  .read-all svg { display: block; }
  .read-all span { display: none; }
}
@media (prefers-reduced-motion: no-preference) {
  .panel:popover-open { animation: appear .14s ease-out; }
  .ringing svg { animation: ring .7s ease-in-out; }
  .skeleton { animation: pulse .9s ease-in-out infinite alternate; }
}
@media (forced-colors: active) {
  .badge, :is([role="radiogroup"], .days) label:has(:checked) { outline: 1px solid; }
}
@keyframes appear { from { opacity: 0; translate: 0 -4px; } }
@keyframes pulse { to { opacity: .45; } }
@keyframes ring { 20% { rotate: 15deg; } 45% { rotate: -12deg; } 70% { rotate: 6deg; } }
`;

export const sheets = [common, list, preferences].map((css) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return sheet;
});
