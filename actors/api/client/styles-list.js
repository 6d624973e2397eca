// The look of the list.

export default `
.list { display: flex; flex-direction: column; min-height: 0; }
.views, .tabs { display: flex; flex: none; overflow-x: auto; scrollbar-width: none; white-space: nowrap; }
.views label, .tabs label { color: var(--muted); font-size: 13px; font-weight: 550; }
:is(.views, .tabs) label:hover { color: var(--text); }
.views { padding-inline: 6px; box-shadow: inset 0 -1px var(--line); }
.views label { padding: 6px 10px 10px; border-radius: 8px 8px 0 0; }
.views label:has(:checked) {
  color: var(--text);
  background: linear-gradient(var(--accent) 0 0) bottom / calc(100% - 20px) 2px no-repeat;
}
.tabs { gap: 6px; padding: 9px 16px; border-bottom: 1px solid var(--line); }
.tabs label { padding: 4px 11px; border-radius: 16px; background: var(--hover); }
.tabs label:has(:checked) { background: var(--text); color: var(--surface); }

.rows li { position: relative; display: flex; gap: 12px; padding-block: 12px; padding-inline: 16px 8px; }
.rows li + li, .more { border-top: 1px solid var(--line); }
.rows li.unread { background: color-mix(in srgb, var(--accent) 4.5%, transparent); }
.content { display: grid; align-content: start; justify-items: start; gap: 3px; flex: 1; min-width: 0; }
.main { width: 100%; min-width: 0; color: inherit; text-decoration: none; cursor: pointer; }
/* The link covers the row, and what is positioned lies over it. */
.main::before { content: ""; position: absolute; inset: 0; }
.words, .rest, .actions a, .tools, time { position: relative; }
.rows .main:focus-visible { outline: none; }
.main:focus-visible::before, .rows li:focus-visible, .more:focus-visible {
  outline: 2px solid var(--accent); outline-offset: -3px; border-radius: 10px;
}
.mark {
  position: relative; display: grid; place-items: center; flex: none; width: 36px; height: 36px;
  border-radius: 50%; background: color-mix(in srgb, var(--text) 6%, transparent); color: var(--muted);
  font-size: 13px; font-weight: 620; pointer-events: none;
}
.unread .mark, .blank .mark { background: var(--tint); color: var(--accent); }
.avatar { position: absolute; width: 100%; height: 100%; border-radius: 50%; object-fit: cover; }
.corner {
  position: absolute; bottom: -8px; inset-inline-end: -7px; display: grid; place-items: center;
  min-width: 21px; height: 21px; border: 2px solid var(--surface); border-radius: 11px;
  background: var(--muted); color: var(--surface); font-size: 10.5px; line-height: 1;
}
.unread .corner { background: var(--accent); }
.count { padding-inline: 4px; }
.corner svg { width: 11px; height: 11px; stroke-width: 2.6; }
.words { display: grid; gap: 2px; }
.title, .body, .label {
  display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2;
  overflow: hidden; overflow-wrap: anywhere;
}
.title { font-weight: 450; }
.unread .title { font-weight: 620; }
.rows .title.erased { color: var(--muted); font-style: italic; font-weight: 400; }
.body { -webkit-line-clamp: 3; color: var(--muted); font-size: 13.5px; }
.whole :is(.title, .body, .label) { display: block; white-space: pre-line; }
.rows li .body:empty, .extras:empty { display: none; }
.rest { margin-block: -3px; margin-inline-start: -6px; padding: 3px 6px; }
.extras { display: grid; gap: 8px; width: 100%; margin-block: 5px 3px; }
.image {
  width: 100%; max-width: 360px; aspect-ratio: 2; border-radius: 8px; object-fit: cover;
  background: var(--hover);
}
time { color: var(--muted); font-size: 12px; cursor: pointer; }

.tools { display: grid; align-content: start; margin-block: -5px -8px; margin-inline-start: -8px; }
.tools > .tool { width: 30px; height: 28px; }
.check::before, .check svg { grid-area: 1 / 1; }
.check::before { content: ""; width: 9px; height: 9px; box-sizing: border-box; border: 1.5px solid; border-radius: 50%; }
.check svg { opacity: 0; }
.unread .check { color: var(--accent); }
.unread .check::before { background: currentColor; }
@media (hover: hover) {
  /* A mouse cannot scroll them sideways. */
  .tabs { flex-wrap: wrap; }
  .rows li:hover .main::before { background: var(--hover); }
  .rows li:not(:hover, :focus-within) :is(.dots, li:not(.unread) .check) { opacity: 0; }
  .unread .check:is(:hover, :focus-visible) svg { opacity: 1; }
  .unread .check:is(:hover, :focus-visible)::before { opacity: 0; }
}
@media (hover: none) {
  .rows li:not(.unread) .check { display: none; }
  .tools > .tool { width: 40px; height: 36px; }
}

.menu { --width: 270px; padding: 4px; border-radius: 11px; }
.menu div + div { margin-top: 4px; padding-top: 4px; border-top: 1px solid var(--line); }
.menu div > small { padding: 4px 10px 2px; font-size: 12px; font-weight: 600; }
.menu button {
  display: flex; align-items: center; gap: 10px; width: 100%; padding: 7px 10px;
  border-radius: 7px; text-align: start; outline-offset: -2px;
}
.menu button:is(:hover, :focus-visible) { background: var(--hover); }
.menu span { flex: 1; }
.menu svg { width: 17px; height: 17px; color: var(--muted); }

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

@media (max-width: 480px) {
  .views label { flex: auto; padding: 10px 2px 13px; text-align: center; }
  .tabs label { padding-block: 7px; }
  .menu button { padding-block: 11px; }
}
`;
