// Text only ever goes into the page as text, so a title cannot become markup.

export const byId = id => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name in made) made[name] = value;
    else made.setAttribute(name, value);
  }
  made.append(...children.filter(child => child !== null && child !== undefined && child !== false));
  return made;
}

export const listedButton = (text, onclick, attributes = {}) =>
  element("li", {}, element("button", { onclick, ...attributes }, text));

export const inWords = name => name.replaceAll("_", " ").replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();

// Calls `search` a moment after the last key, and `show` only for the latest answer.
export function onTyping(input, search, show, fail) {
  let timer, latest = 0;
  const run = async () => {
    const own = ++latest;
    try {
      const found = await search(input.value.trim());
      if (own === latest) show(found);
    } catch (error) {
      if (own === latest) fail(error.message);
    }
  };
  input.oninput = () => { clearTimeout(timer); timer = setTimeout(run, 150); };
  return run;
}
