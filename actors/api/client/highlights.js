// The preference for highlight words.

import { h, iconButton, section, setting } from "./dom.js";

export function highlights(form) {
  const { text } = form;
  if (!form.values.labels.mentions.used) return "";
  const change = (how, word) => form.save({ highlight_words: { [how]: [word] } });
  const input = h("input", {
    type: "text",
    maxlength: 200,
    placeholder: text.newWord,
    "aria-label": text.newWord,
    autocapitalize: "off",
    enterkeyhint: "done",
  });
  const onsubmit = async (event) => {
    event.preventDefault();
    const typed = input.value;
    const word = typed.trim();
    input.value = "";
    if (word && !(await change("add", word))) input.value ||= typed;
  };
  const chip = (word) => {
    const remove = iconButton("close", text.remove(word), () => {
      chips.focus();
      change("remove", word);
    });
    return h("li", {}, h("span", { dir: "auto" }, word), remove);
  };
  const chips = h("ul", { class: "chips", tabindex: -1, "aria-label": text.highlights });
  let painted;
  form.onPaint(({ highlight_words: words }) => {
    if (painted !== JSON.stringify(words)) chips.replaceChildren(...words.map(chip));
    painted = JSON.stringify(words);
  });
  const { element: heading } = setting("div", text.highlights, text.highlightsHint);
  const adding = h("form", { onsubmit }, input, h("button", { class: "button" }, text.add));
  return section(null, heading, h("div", { class: "details" }, chips, adding));
}
