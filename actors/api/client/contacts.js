// Connecting and disconnecting the accounts that a user links for themselves, such as Telegram.

import { h, textButton } from "./dom.js";

const LOOK_EVERY = 2_000;
// As long as the daemon honours a link.
const LINK_LIFE = 600_000;

export function connections(form) {
  const { values, options } = form;
  const buttons = Object.entries(values.contacts)
    .filter(([medium]) => options.media?.includes(medium) ?? true)
    .map(([medium, contact]) => {
      if (contact.can_connect) return connectButton(form, medium);
      return contact.can_disconnect && disconnectButton(form, medium);
    })
    .filter(Boolean);
  return buttons.length ? [h("div", { class: "details" }, h("div", { class: "actions" }, ...buttons))] : [];
}

function connectButton(form, medium) {
  const { client, text, options } = form;
  const name = form.nameOf(medium);
  const connect = async () => {
    const url = await client.connect(medium);
    // A browser may refuse to open a window so long after the click, so the link stays too.
    const link = h("a", { class: "button", href: url, target: "_blank", rel: "noopener" }, text.finishIn(name));
    button.replaceWith(link);
    link.focus();
    open(url, "_blank", "noopener");
    awaitContact(form, link, button);
  };
  const button = textButton("button", text.connect(name), () => options.attempt(connect()));
  return button;
}

/** The contact is made in another app. Once it shows, the form is drawn again without the link. */
function awaitContact(form, link, button) {
  const endsAt = Date.now() + LINK_LIFE;
  const look = async () => {
    if (!document.hidden && link.checkVisibility()) await form.refresh();
    if (Date.now() > endsAt) link.replaceWith(button);
    else if (link.isConnected) setTimeout(look, LOOK_EVERY);
  };
  setTimeout(look, LOOK_EVERY);
}

function disconnectButton(form, medium) {
  const { client, text, options } = form;
  return textButton("button", text.disconnect(form.nameOf(medium)), async () => {
    if (await options.attempt(client.disconnect(medium))) options.saved();
    await form.refresh();
  });
}
