// The list of suggestions, and the wish list.

import { occasion, setUpContext } from "./context.js";
import { byId, element } from "./dom.js";
import { detailsOf, isWished, openItem, reasonFor } from "./item.js";
import { setUpPeople } from "./people.js";
import { ask } from "./service.js";
import { state } from "./state.js";

const AT_ONCE = 6;
let model, suggestions = [], hasMore = false, showsWishes = false, latest = 0, progress = "loading";

async function load(more = false) {
  const own = ++latest, before = more ? suggestions : [];
  progress = "loading";
  show();
  try {
    if (!model) setUpContext(model = await ask("model"), () => load());
    const found = state.members.length ? await suggest(before) : [];
    if (own !== latest) return;
    [suggestions, hasMore, progress] = [[...before, ...found], found.length === AT_ONCE, "done"];
    byId("trouble").hidden = true;
  } catch (error) {
    if (own !== latest) return;
    [suggestions, progress] = [before, "failed"];  // those of another group or context would mislead
    byId("trouble").firstElementChild.textContent = error.message;
    byId("trouble").hidden = false;
  }
  show();
  if (more) focusOn(before.length);
}

async function suggest(before) {
  const recent = state.members.flatMap(({ id, recent = [] }) => recent.map(row => ({ user_id: id, ...row })));
  const members = state.members.map(member => member.id), exclude = before.map(item => item.item_id);
  return (await ask("recommend", { members, recent, exclude, shown: [], k: AT_ONCE, explain: true, ...occasion() })).items;
}

function status(items) {
  if (showsWishes) return items.length ? "" : "Nothing here yet. Open a suggestion to add it.";
  if (progress !== "done") return progress === "loading" && !items.length ? "Loading…" : "";
  if (!state.members.length) return "Add who is here, and suggestions will appear.";
  return items.length ? "" : "Nothing is on offer for this group in this context.";
}

function show() {
  const items = showsWishes ? state.wishes : suggestions;
  byId("show-suggestions").ariaPressed = String(!showsWishes);
  byId("show-wishes").ariaPressed = String(showsWishes);
  byId("show-wishes").textContent = state.wishes.length ? `Wish list (${state.wishes.length})` : "Wish list";
  byId("occasion").hidden = showsWishes;
  byId("list-heading").textContent = showsWishes ? "Wish list" : "Suggestions";
  byId("status").textContent = status(items);
  byId("list").ariaBusy = String(progress === "loading" && !showsWishes);
  byId("list").replaceChildren(...items.map((item, at) => card(item, at, items)));
  byId("more").hidden = showsWishes || !hasMore || !items.length;
}

function card(item, at, items) {
  async function onClose(wasRated) {
    await (wasRated ? load() : show());
    focusOn(at);
  }
  const details = detailsOf(item).slice(0, 2).map(([, value]) => value.slice(0, 80)).join(" · ");
  return element("li", {}, element("button", { onclick: () => openItem(item, items, model ?? {}, onClose) },
    element("strong", {}, item.title, isWished(item) && element("span", { className: "wished", role: "img", "aria-label": "On the wish list" }, "♥")),
    details && element("small", {}, details),
    item.explanation && element("small", {}, reasonFor(item)),
    item.suited_to_context && element("span", { className: "mark" }, "Suits the context"),
  ));
}

function focusOn(at) {
  const buttons = byId("list").querySelectorAll("button");
  (buttons[Math.min(at, buttons.length - 1)] ?? byId("show-suggestions")).focus();
}

for (const dialog of document.querySelectorAll("dialog:has(.close)")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onclick = event => { if (event.target === dialog && event.offsetY < 0) dialog.close(); };
}
byId("show-suggestions").onclick = () => { showsWishes = false; show(); };
byId("show-wishes").onclick = () => { showsWishes = true; show(); };
byId("more").onclick = () => load(true);
byId("retry").onclick = () => load();
addEventListener("online", () => progress === "failed" && load());
setUpPeople(() => load());
load();
