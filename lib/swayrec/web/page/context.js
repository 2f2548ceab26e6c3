// Each factor of the context can be switched on or off, and given a value.

import { byId, element, inWords } from "./dom.js";
import { save, state } from "./state.js";

let model, factors = [];

export function setUpContext(described, onChange) {
  model = described;
  factors = [...model.dimensions.filter(each => each.values.length), ...model.rule_columns];
  const changed = () => { save(); summarise(); onChange(); };
  byId("factors").replaceChildren(...(model.needs_time ? [timeRow(changed)] : []), ...factors.map(each => row(each, changed)));
  byId("context").hidden = !byId("factors").children.length;
  byId("context").open = factors.some(each => each.required && !setting(each).value);
  summarise();
}

const isDimension = factor => "now" in factor;

// A factor that comes from the time follows it, until somebody picks a value.
function setting(factor) {
  const { on = Boolean(factor.now || factor.required), value } = state.factors[factor.name] ?? {};
  const fallback = factor.now ? "" : factor.values[0] ?? "";
  return { on, value: value === undefined || (isDimension(factor) && !factor.values.includes(value)) ? fallback : value };
}

function row(factor, changed) {
  const { on, value } = setting(factor), name = inWords(factor.name);
  const options = [...(factor.now ? [""] : []), ...factor.values];
  const picker = isDimension(factor)
    ? element("select", {}, ...options.map(each => element("option", { value: each }, inWords(each) || "by the clock")))
    : element("input", { autocomplete: "off" });
  const toggle = element("input", { type: "checkbox", role: "switch", checked: on, disabled: Boolean(factor.required) });
  Object.assign(picker, { value, disabled: !on, ariaLabel: `Value of ${name}` });
  toggle.onchange = picker.onchange = () => {
    state.factors[factor.name] = { on: toggle.checked, value: picker.value };
    picker.disabled = !toggle.checked;
    changed();
  };
  return element("div", { className: "factor" }, element("label", {}, toggle, name), picker);
}

function timeRow(changed) {
  const input = element("input", { id: "time", type: "datetime-local", value: state.time ?? model.usual_time ?? "" });
  input.onchange = () => { state.time = input.value || null; changed(); };
  return element("div", { className: "factor" }, element("label", { htmlFor: "time" }, "time"), input);
}

function summarise() {
  const parts = factors.filter(each => setting(each).on).map(each => {
    const { value } = setting(each);
    return value ? (isDimension(each) ? inWords(value) : `${inWords(each.name)}: ${value}`) : null;
  });
  const isTimed = model.needs_time || factors.some(each => each.now && setting(each).on && !setting(each).value);
  const time = model.needs_time && (state.time ?? model.usual_time);
  const when = time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "now";
  byId("context-summary").textContent = [isTimed && when, ...parts].filter(Boolean).join(", ") || "any";
}

// The `context` and `time` of a request or, with `dimensionsOnly`, of a rating.
export function occasion(dimensionsOnly = false) {
  const context = {};
  for (const factor of factors.filter(each => isDimension(each) || !dimensionsOnly)) {
    const { on, value } = setting(factor);
    if (on && value) context[factor.name] = value;
    else if (!on && factor.off) context[factor.name] = factor.off;
  }
  return { context, time: (model.needs_time && (state.time ?? model.usual_time)) || new Date().toISOString() };
}
