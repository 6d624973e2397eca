// The messages, and what can be done to each.

import { Composer } from "./composer.js";
import { Cursor } from "./cursor.js";
import { avatar, byId, clock, drawList, h, singleClick } from "./view.js";

export class Chat {
  #act;
  #users = null;
  #reactions = [];
  #composer = null;
  #newest = 0;
  #list = byId("messages");
  #cursor = new Cursor(this.#list);

  constructor(act) {
    this.#act = act;
  }

  draw(state, users) {
    if (!this.#users) this.#begin(state, users);
    const { messages } = state;
    // A reply whose parent is gone, or too old to be shown, stands by itself.
    const ids = new Set(messages.map((message) => message.id));
    const threaded = messages
      .filter((message) => !ids.has(message.parent_id))
      .flatMap((first) => [first, ...this.#replies(first, messages)]);
    this.#cursor.keepThrough(() => drawList(this.#list, threaded, (each) => this.#message(each)));

    const newest = messages.at(-1)?.id ?? 0;
    if (newest > this.#newest) {
      const { offsetTop, offsetHeight } = byId(`message-${newest}`);
      this.#list.scrollTop = offsetTop + offsetHeight - this.#list.clientHeight + 12;
    }
    this.#newest = newest;
  }

  reveal(messageId) {
    const element = byId(`message-${messageId}`);
    element?.scrollIntoView({ block: "nearest" });
    element?.animate({ backgroundColor: ["#f5b83d55", "transparent"] }, 1600);
  }

  #replies(parent, messages) {
    return messages
      .filter((message) => message.parent_id === parent.id)
      .flatMap((reply) => [{ ...reply, is_reply: true }, ...this.#replies(reply, messages)]);
  }

  #begin({ channel, reactions, longest_message }, users) {
    this.#users = users;
    this.#reactions = reactions;
    this.#composer = new Composer(this.#act, users, longest_message);
    byId("channel").textContent = `#${channel}`;
    byId("invoice").onclick = () => this.#act(this.#composer.speaker, "invoice");
    byId("answer").onclick = () => this.#act(this.#composer.speaker, "answer");
    byId("orders").onclick = () => this.#act(this.#composer.speaker, "orders");
  }

  #message(message) {
    const sender = this.#users[message.sender];
    const words = message.parts.map((part, position) => (position % 2 ? h("mark", {}, part) : part));
    const byline = h("header", {}, h("b", {}, sender.name), clock(new Date(message.sent_at)));
    if (message.is_edited) byline.append(h("small", {}, "edited"));
    return h(
      "li",
      { id: `message-${message.id}`, class: message.is_reply && "reply" },
      avatar(sender),
      h("div", {}, byline, h("p", { dir: "auto" }, ...words), this.#tally(message)),
      this.#tools(message, sender),
    );
  }

  #tally(message) {
    const groups = Map.groupBy(message.reactions, ({ reaction }) => reaction);
    const chips = [...groups].map(([reaction, given]) => {
      const title = given.map(({ sender }) => this.#users[sender].name).join(", ");
      const onclick = singleClick(() => this.#react(message, reaction));
      return h("button", { title, onclick }, `${reaction} ${given.length}`);
    });
    return chips.length > 0 && h("div", { class: "tally" }, ...chips);
  }

  #tools(message, sender) {
    const tool = (label, use) => h("button", { onclick: singleClick(use) }, label);
    const thread = message.is_reply ? message.parent_id : message.id;
    return h(
      "div",
      { class: "tools" },
      ...this.#reactions.map((reaction) => tool(reaction, () => this.#react(message, reaction))),
      tool("Reply", () => this.#composer.reply(thread, sender)),
      // Only its author can change a message, so these two act as the author.
      tool("Edit", () => this.#composer.edit(message)),
      tool("Retract", () => this.#act(sender.id, "retract", { message: message.id })),
    );
  }

  #react(message, reaction) {
    this.#act(this.#composer.speaker, "react", { message: message.id, reaction });
  }
}
