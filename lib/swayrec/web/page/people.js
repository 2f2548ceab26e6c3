// Who is here: people whom the model knows, and guests with a few favourites.

import { byId, listedButton, onTyping } from "./dom.js";
import { ask } from "./service.js";
import { randomId, save, state } from "./state.js";

export function setUpPeople(onChange) {
  function change(members, focused) {
    state.members = members;
    save();
    show();
    byId(focused).focus();
    onChange();
  }

  function show() {
    byId("members").replaceChildren(...state.members.map(member => listedButton(
      member.name,
      () => change(state.members.filter(other => other !== member), "add-person"),
      { "aria-label": `Remove ${member.name}` },
    )));
  }

  function add(member, dialog) {
    byId(dialog).close();
    change([...state.members, member], `add-${dialog}`);
  }

  show();
  setUpPerson(id => add({ id, name: id }, "person"));
  setUpGuest(guest => add(guest, "guest"));
}

function setUpPerson(add) {
  const input = byId("person-id"), say = text => { byId("person-status").textContent = text; };
  const search = onTyping(input, text => ask(`users?k=50&q=${encodeURIComponent(text)}`), ({ users }) => {
    const others = users.filter(id => !state.members.some(member => member.id === id)).slice(0, 12);
    byId("people").replaceChildren(...others.map(id => listedButton(id, () => add(id))));
    say(others.length ? "" : "Nobody else has such an id. Somebody new can join as a guest.");
  }, say);
  input.onkeydown = async event => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    await search();
    byId("people").querySelector("button")?.click();
  };
  byId("add-person").onclick = () => {
    input.value = "";
    byId("people").replaceChildren();
    say("Loading…");
    byId("person").showModal();
    search();
  };
}

function setUpGuest(add) {
  const input = byId("guest-search"), say = text => { byId("guest-status").textContent = text; };
  let favourites = [], found = [];

  function show() {
    const pick = chosen => () => { favourites = chosen; input.value = ""; show(); input.focus(); search(); };
    byId("favourites").replaceChildren(...favourites.map(item =>
      listedButton(item.title, pick(favourites.filter(other => other !== item)), { "aria-label": `Remove ${item.title}` })));
    const others = found.filter(item => !favourites.some(other => other.item_id === item.item_id)).slice(0, 6);
    byId("found").replaceChildren(...others.map(item => listedButton(item.title, pick([...favourites, item]))));
    say(others.length ? "" : "No title has those words.");
    byId("keep-guest").disabled = !favourites.length;
  }

  const search = onTyping(input, text => ask(`items?k=30&q=${encodeURIComponent(text)}`), ({ items }) => {
    found = items;
    show();
  }, say);
  byId("add-guest").onclick = () => {
    favourites = [];
    input.value = byId("guest-name").value = "";
    show();
    say("Loading…");
    byId("guest").showModal();
    search();
  };
  byId("keep-guest").onclick = () => add({
    id: `guest-${randomId()}`,
    name: byId("guest-name").value.trim() || "Guest",
    recent: favourites.map(({ item_id }) => ({ item_id })),
  });
}
