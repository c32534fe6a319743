// An item as a row of the search results, the session or the recommendations.

import { html } from "./elements.js";

export const nameOf = (item) => item.title || item.id;
const money = (price) => price?.toLocaleString("en", { useGrouping: false, minimumFractionDigits: 2, maximumFractionDigits: 4 });
const signed = (number) => number.toFixed(2).replace("-", "\u2212");

function about(item) {
  const facts = [item.title && item.id, item.category, item.brand, item.available === false && "not on sale"];
  return html(
    "div", { class: "about" },
    html("span", { class: "name", dir: "auto" }, nameOf(item)),
    html("small", {}, facts.filter(Boolean).join(" \u00b7 ")),
  );
}

const cost = (item) => html("span", { class: "cost" }, money(item.price));
const addButton = (item, add) =>
  html("button", { type: "button", "aria-label": `Add ${nameOf(item)}`, onclick: () => add(item) }, "Add");

export const foundRow = (item, add) => html("li", {}, about(item), cost(item), addButton(item, add));

export function sessionRow(entry, reprice, remove) {
  const name = nameOf(entry.item);
  const price = html("input", {
    class: "own-price", inputmode: "decimal", autocomplete: "off", placeholder: "price",
    value: money(entry.item.price) ?? "", "aria-label": `Price of ${name}`, oninput: () => reprice(price),
  });
  const button = html("button", { type: "button", "aria-label": `Remove ${name}`, onclick: remove }, "\u2715");
  return html("li", {}, about(entry.item), price, button);
}

// `before` holds the IDs of the answer that this one replaces.
export function recommendedRows(items, before, add) {
  return items.map((item, place) => {
    const was = before.indexOf(item.id);
    let move = "";
    if (before.length && was !== place) move = was < 0 ? "new" : `${was > place ? "\u25b2" : "\u25bc"}${Math.abs(was - place)}`;
    const rank = html("span", { class: "rank" }, place + 1, html("small", { class: was < 0 || was > place ? "rise" : "" }, move));
    const parts = html(
      "div", { class: "parts" },
      html("span", {}, `score ${signed(item.score)}`),
      part("interest", item, items),
      part("price", item, items),
    );
    return html("li", { "data-id": item.id }, rank, about(item), cost(item), addButton(item, add), parts);
  });
}

// Scores compare within one answer only, so a bar runs from that answer's lowest to its highest.
function part(name, item, items) {
  const value = item.explanation?.[name];
  if (value === undefined) return null;
  const values = items.map((each) => each.explanation[name]);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const bar = html("span", { class: "bar" });
  bar.style.setProperty("--share", `${most > least ? 10 + (90 * (value - least)) / (most - least) : 100}%`);
  const level = name === "price" && item.explanation.price_level ? ` (level ${item.explanation.price_level})` : "";
  return html("span", { class: name }, `${name} ${signed(value)}${level}`, bar);
}
