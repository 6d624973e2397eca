// The bell's look. Each --tocsin-* property is the application's to set.

export const sheet = new CSSStyleSheet();

sheet.replaceSync(`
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
:host([theme="light"]) { color-scheme: light; }
:host([theme="dark"]) { color-scheme: dark; }
:host([hidden]), [hidden] { display: none !important; }

* { box-sizing: border-box; }
h2, h3, p, ul { margin: 0; padding: 0; list-style: none; }
button, input { font: inherit; color: inherit; margin: 0; }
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

/* The panel */
.panel {
  --width: min(var(--tocsin-width, 400px), 100vw - 16px);
  --side: clamp(8px, var(--x), 100vw - var(--width) - 8px);
  position: fixed; inset: var(--y) var(--side) auto auto; margin: 0; padding: 0;
  width: var(--width); max-height: min(720px, 100dvh - var(--y) - 12px);
  flex-direction: column; overflow: hidden;
  border: 1px solid var(--line); border-radius: var(--tocsin-radius, 14px);
  background: var(--surface); color: var(--text);
  box-shadow: 0 2px 6px #0000000d, 0 16px 44px -6px light-dark(#1a1f3630, #000000a0);
  font: normal 400 14px/1.4 system-ui; font-family: var(--tocsin-font, inherit);
  text-align: start; text-transform: none; letter-spacing: normal; white-space: normal; cursor: auto;
}
.panel:popover-open { display: flex; }
.panel.up { top: auto; bottom: var(--y); }
.panel.right { right: auto; left: var(--side); }
header {
  display: flex; align-items: center; gap: 4px; flex: none; min-height: 54px;
  padding-inline: 16px 10px; border-bottom: 1px solid var(--line);
}
h2 { margin-inline-end: auto; font-size: 15.5px; font-weight: 650; letter-spacing: -.01em; }
.view { overflow-y: auto; overscroll-behavior: contain; scrollbar-width: thin; }
.tool {
  display: grid; place-items: center; flex: none; width: 34px; height: 34px;
  border-radius: 8px; color: var(--muted);
}
.tool:hover { background: var(--hover); color: var(--text); }
.back { margin-inline-start: -8px; }
header .close { display: none; }
.link { padding: 6px 8px; border-radius: 8px; color: var(--accent); font-size: 13px; font-weight: 550; }
.link:hover { background: var(--tint); }
.button { padding: 7px 14px; border: 1px solid var(--line); border-radius: 8px; font-weight: 550; }
.button:hover, .more:hover { background: var(--hover); }
.status:not(:empty) { padding-inline: 6px; color: var(--muted); font-size: 13px; }
:is(.problem, .connection):not(:empty) { padding: 8px 16px; font-size: 13px; }
.problem { color: var(--danger); background: color-mix(in srgb, var(--danger) 10%, transparent); }
.connection { color: var(--muted); background: var(--hover); }

/* The list */
.rows li { position: relative; }
.rows li + li, .more { border-top: 1px solid var(--line); }
.rows li.unread { background: color-mix(in srgb, var(--accent) 4.5%, transparent); }
.main {
  display: flex; gap: 12px; padding-block: 12px; padding-inline: 16px 48px;
  color: inherit; text-decoration: none;
}
.rows li:hover .main { background: var(--hover); }
.main:focus-visible, .more:focus-visible { outline-offset: -3px; border-radius: 10px; }
.mark {
  display: grid; place-items: center; flex: none; width: 36px; height: 36px; border-radius: 50%;
  background: color-mix(in srgb, var(--text) 6%, transparent); color: var(--muted);
}
.unread .mark, .blank .mark { background: var(--tint); color: var(--accent); }
.words { display: grid; gap: 2px; min-width: 0; }
.title, .body {
  display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2;
  overflow: hidden; overflow-wrap: anywhere;
}
.title { font-weight: 450; }
.unread .title { font-weight: 620; }
.rows .title.erased { color: var(--muted); font-style: italic; font-weight: 400; }
.body { -webkit-line-clamp: 3; color: var(--muted); font-size: 13.5px; }
.body:empty { display: none; }
time { margin-top: 1px; color: var(--muted); font-size: 12px; }
.check { position: absolute; top: 12px; inset-inline-end: 10px; color: var(--accent); }
.check::before, .check svg { grid-area: 1 / 1; }
.check::before { content: ""; border: 4px solid; border-radius: 50%; }
.check svg, :is(li:hover, li:focus-within) .check::before { opacity: 0; }
:is(li:hover, li:focus-within) .check svg { opacity: 1; }
.more { width: 100%; padding: 13px; color: var(--accent); font-size: 13px; font-weight: 550; }
.blank { display: grid; justify-items: center; gap: 4px; padding: 48px 24px 52px; text-align: center; }
.blank .mark { width: 52px; height: 52px; margin-bottom: 10px; }
.blank svg { width: 26px; height: 26px; }
.blank strong { font-size: 15px; font-weight: 620; }
.blank p { color: var(--muted); }
.blank .button { margin-top: 12px; }
.skeleton div { display: grid; grid-template-columns: 36px 1fr; gap: 4px 12px; padding: 18px 16px; }
.skeleton i { height: 10px; border-radius: 18px; background: var(--line); align-self: center; }
.skeleton i:first-child { grid-row: span 2; height: 36px; }
.skeleton i:nth-child(2) { width: 45%; }
.skeleton i:last-child { width: 85%; }

/* Preferences */
section { padding: 8px 16px; }
section + section { border-top: 1px solid var(--line); }
h3 { padding: 6px 0 2px; color: var(--muted); font-size: 12px; font-weight: 600; }
.setting {
  display: flex; align-items: center; justify-content: space-between; gap: 16px;
  padding: 7px 0; font-weight: 500; overflow-wrap: anywhere;
}
label.setting:has(:enabled), .choice label { cursor: pointer; }
[role="switch"] {
  appearance: none; flex: none; width: 36px; height: 21px; border-radius: 11px; cursor: inherit;
  background: radial-gradient(circle, var(--surface) 7.5px, transparent 8.25px) 0 0 / 21px no-repeat
    color-mix(in srgb, var(--muted) 62%, var(--surface));
}
[role="switch"]:checked { background-color: var(--accent); background-position: 100% 0; }
[role="switch"]:disabled { opacity: .4; }
.details { display: grid; gap: 8px; padding: 2px 0 8px; }
.times, .details form { display: flex; gap: 8px; }
.times label { display: grid; gap: 3px; flex: 1; color: var(--muted); font-size: 12.5px; }
[type="time"], [type="text"] {
  width: 100%; min-width: 0; height: 36px; padding: 0 10px; border-radius: 8px;
  border: 1px solid color-mix(in srgb, var(--muted) 40%, transparent);
  background: none; color: var(--text); font-size: 14px;
}
:is([type="time"], [type="text"]):focus-visible { outline-offset: -1px; }
::placeholder { color: var(--muted); }
.zone { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; }
.zone .link { padding-block: 3px; font-size: inherit; }
.choice { display: flex; padding: 3px; border-radius: 10px; background: var(--hover); }
.choice label {
  position: relative; flex: 1; padding: 6px; border-radius: 7px;
  color: var(--muted); font-size: 13px; font-weight: 550; text-align: center;
}
.choice input { position: absolute; inset: 0; width: 100%; height: 100%; opacity: 0; cursor: inherit; }
.choice label:has(:checked) {
  background: light-dark(var(--surface), var(--line)); color: var(--text); box-shadow: 0 1px 3px #0002;
}
.choice label:has(:focus-visible) { outline: 2px solid var(--accent); }
.chips { display: flex; flex-wrap: wrap; gap: 6px; }
.chips li {
  display: flex; align-items: center; padding-inline: 11px 2px; border-radius: 14px;
  background: var(--tint); font-size: 13px; overflow-wrap: anywhere;
}
.chips .tool { width: 26px; height: 26px; border-radius: 50%; }
.chips svg { width: 14px; height: 14px; }

@media (max-width: 480px) {
  .panel, .panel.up, .panel.right {
    inset: 0; width: 100%; height: 100dvh; max-height: none; border: 0; border-radius: 0;
    padding: env(safe-area-inset-top) 0 env(safe-area-inset-bottom); font-size: 15px;
  }
  header .close { display: grid; }
  header .tool, .check { width: 44px; height: 44px; }
  header { gap: 0; padding-inline-end: 4px; }
  .check { top: 8px; inset-inline-end: 4px; }
  .setting { padding: 10px 0; }
  /* Below 16px, iOS zooms in on a focused field. */
  [type="time"], [type="text"] { height: 42px; font-size: 16px; }
}
@media (prefers-reduced-motion: no-preference) {
  .panel:popover-open { animation: appear .14s ease-out; }
  .ringing svg { animation: ring .7s ease-in-out; }
  .skeleton { animation: pulse .9s ease-in-out infinite alternate; }
  [role="switch"] { transition: background .15s; }
}
@media (forced-colors: active) {
  [role="switch"] { appearance: auto; }
  .badge, .chips li, .choice label:has(:checked) { outline: 1px solid; }
}
@keyframes appear { from { opacity: 0; translate: 0 -4px; } }
@keyframes pulse { to { opacity: .45; } }
@keyframes ring { 20% { rotate: 15deg; } 45% { rotate: -12deg; } 70% { rotate: 6deg; } }
`);
