// Where an item lies among the others of its list. No map is fetched until somebody follows the link.

import { byId } from "./dom.js";

const WIDTH = 300, HEIGHT = 150, MARGIN = 18, KM_A_DEGREE = 111.2;
const NAMES = [/^lat(itude)?$/i, /^(lon|lng|long|longitude)$/i];

export const isCoordinate = name => NAMES.some(pattern => pattern.test(name));

function coordinates(item) {
  const entries = Object.entries(item.details ?? {});
  const [latitude, longitude] = NAMES.map(pattern =>
    parseFloat(String(entries.find(([name]) => pattern.test(name))?.[1]).replace(",", ".")));
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude } : null;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

export function showPlace(item, others) {
  const figure = byId("place"), here = coordinates(item);
  figure.hidden = !here;
  if (!here) return;
  const { latitude, longitude } = here;
  const points = [...others.map(coordinates).filter(Boolean), here].map(each => ({
    x: ((each.longitude - longitude + 540) % 360 - 180) * Math.cos(latitude * Math.PI / 180),
    y: latitude - each.latitude,
  }));
  const [across, down] = ["x", "y"].map(side => {
    const values = points.map(point => point[side]), low = Math.min(...values), high = Math.max(...values);
    return { middle: (low + high) / 2, span: Math.max(high - low, 0.002) };
  });
  const scale = Math.min((WIDTH - 2 * MARGIN) / across.span, (HEIGHT - 2 * MARGIN) / down.span);
  const dots = points.map((point, at) => shape("circle", {
    cx: WIDTH / 2 + (point.x - across.middle) * scale,
    cy: HEIGHT / 2 + (point.y - down.middle) * scale,
    ...(at === points.length - 1 ? { r: 7, class: "here" } : { r: 3.5 }),
  }));
  const width = Number((WIDTH / scale * KM_A_DEGREE).toPrecision(2)), svg = figure.querySelector("svg");
  svg.replaceChildren(...dots, shape("text", { x: 8, y: HEIGHT - 7 }, `${width} km across, north is up`));
  svg.setAttribute("aria-label", `It lies at ${latitude}, ${longitude}`);
  figure.querySelector("a").href = `https://www.openstreetmap.org/?mlat=${latitude}&mlon=${longitude}#map=15/${latitude}/${longitude}`;
}
