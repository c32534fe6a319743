// Builds elements. Strings only ever become text nodes or attribute values, so a shop's text stays text.

const SVG = "http://www.w3.org/2000/svg";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
export const byId = (id) => document.getElementById(id);
export const hint = (text) => html("p", { class: "hint" }, text);

// Keeps the keyboard's place in a list whose rows are built anew.
export function replaceRows(list, rows, otherwise) {
  const place = [...list.children].findIndex((row) => row.contains(document.activeElement));
  list.replaceChildren(...rows);
  if (place >= 0) (rows[Math.min(place, rows.length - 1)]?.querySelector("button") ?? otherwise).focus();
}
