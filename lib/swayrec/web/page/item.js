// One item: why it was suggested, its details, the wish list, and rating it.

import { occasion } from "./context.js";
import { byId, element, inWords } from "./dom.js";
import { isCoordinate, showPlace } from "./place.js";
import { ask } from "./service.js";
import { randomId, save, state } from "./state.js";

export const isWished = item => state.wishes.some(each => each.item_id === item.item_id);

export const detailsOf = item => Object.entries(item.details ?? {})
  .filter(([name, value]) => value !== null && !isCoordinate(name))
  .map(([name, value]) => [inWords(name), [value].flat().join(", ").replaceAll("|", ", ")]);

// The service knows a guest only by a random id.
export const reasonFor = item =>
  state.members.reduce((text, { id, name, recent }) => recent ? text.replaceAll(id, () => name) : text, item.explanation ?? "");

// `onClose` is told whether anybody rated it.
export function openItem(item, others, model, onClose) {
  let wasRated = false;
  byId("item-title").textContent = item.title;
  byId("item-reason").replaceChildren(
    element("div", {}, reasonFor(item)),
    ...(item.suited_to_context ? [element("span", { className: "mark" }, "Suits the context")] : []),
  );
  const expected = item.predicted_rating ? [["expected rating", item.predicted_rating.toFixed(1)]] : [];
  byId("item-details").replaceChildren(...[...detailsOf(item), ...expected].flatMap(([name, value]) =>
    [element("dt", {}, name), element("dd", {}, value)]));
  showPlace(item, others);
  setUpWish(item);
  setUpRating(item, model, () => { wasRated = true; });
  byId("item").onclose = () => onClose(wasRated);
  byId("item").showModal();
}

function setUpWish(item) {
  const button = byId("wish"), { item_id, title, details } = item;
  const label = () => { button.textContent = isWished(item) ? "Remove from wish list" : "Add to wish list"; };
  button.onclick = () => {
    const others = state.wishes.filter(each => each.item_id !== item_id);
    state.wishes = isWished(item) ? others : [...others, { item_id, title, details }];
    save();
    label();
  };
  label();
}

function setUpRating(item, model, onRated) {
  const rater = byId("rater"), given = new Map(), ids = new Map();
  const say = text => { byId("rate-status").textContent = text; };
  const stars = [1, 2, 3, 4, 5].map(rating =>
    element("button", { "aria-label": `${rating} of 5`, onclick: () => rate(state.members[rater.value], rating) }));

  function show() {
    const rating = given.get(state.members[rater.value]?.id) ?? 0;
    stars.forEach((star, at) => { star.textContent = at < rating ? "★" : "☆"; star.ariaDisabled = String(rating > 0); });
  }

  async function rate(member, rating) {
    if (given.has(member.id)) return;
    given.set(member.id, rating);
    show();
    say("Saving…");
    try {
      if (member.recent) keepForGuest(member, item, rating, model.rating_scale);
      else {
        if (!ids.has(member.id)) ids.set(member.id, randomId());  // so that a second try counts once
        await ask("ratings", { user_id: member.id, item_id: item.item_id, rating, rating_id: ids.get(member.id), ...occasion(true) });
      }
      say("Thank you. It counts from now on.");
      onRated();
    } catch (error) {
      given.delete(member.id);
      show();
      say(`${error.message} Please try again.`);
    }
  }

  byId("rate").hidden = !state.members.length;
  byId("rater-row").hidden = state.members.length < 2;
  rater.replaceChildren(...state.members.map(({ name }, at) => element("option", { value: at }, name)));
  rater.onchange = () => { show(); say(""); };
  byId("stars").replaceChildren(...stars);
  show();
  say("");
}

// A guest is in no log, so their ratings stay on this phone with their favourites.
function keepForGuest(guest, { item_id }, rating, scale) {
  const weight = scale ? scale[0] + (scale[1] - scale[0]) * (rating - 1) / 4 : rating > 3 ? null : 0;
  guest.recent = [...guest.recent.filter(row => row.item_id !== item_id), { item_id, weight }];
  save();
}
