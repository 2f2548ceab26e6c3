import { byId } from "./dom.js";
import { save, state } from "./state.js";

// Ids may be integers too long for JavaScript's numbers.
const keepIds = (key, value, context) =>
  key === "item_id" || key === "user_id" ? (typeof value === "number" && context?.source) || String(value) : value;

export async function ask(path, body) {
  const headers = { "Content-Type": "application/json", ...(state.token && { Authorization: `Bearer ${state.token}` }) };
  const sending = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let response, answer;
  try {
    response = await fetch(path, { headers, signal: AbortSignal.timeout(20000), ...sending });
    answer = JSON.parse(await response.text(), keepIds);
  } catch {
    throw new Error(navigator.onLine ? "The service does not answer." : "You are offline.");
  }
  if (response.status === 401) {
    await askForToken();
    return ask(path, body);
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function askForToken() {
  const dialog = byId("token"), text = byId("token-text");
  if (state.token) byId("token-heading").textContent = "That token was not accepted";
  if (!dialog.open) dialog.showModal();
  byId("keep-token").onclick = () => dialog.close();
  text.onkeydown = event => { if (event.key === "Enter") { event.preventDefault(); dialog.close(); } };
  return new Promise(resolve => dialog.addEventListener("close", () => {
    state.token = text.value.replace(/[^ -~]/g, "").trim();
    save();
    resolve();
  }, { once: true }));
}
