// What this phone remembers: who is here, the context, the wish list and the token.

const KEY = "swayrec";
const fresh = { members: [], factors: {}, time: null, wishes: [], token: "" };

function stored() {
  try { return JSON.parse(localStorage.getItem(KEY)); } catch { return {}; }
}

// A member has an id and a name. A guest also has `recent`: rows of item_id and perhaps a weight.
export const state = { ...fresh, ...stored() };

export function save() {
  try { localStorage.setItem(KEY, JSON.stringify(state)); } catch { /* it then lasts as long as the page */ }
}

export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(12))].map(byte => byte.toString(16).padStart(2, "0")).join("");
