// The session's hypergraph and its price-level preference, drawn at the width that they are shown at.

import { hint, svg } from "./elements.js";

const ROW = 32;
const TOP = 24;
const LETTER = 7.2; // a generous width for one, in pixels
const levelName = (level) => (level === null ? "none" : String(level));

function node(x, y, width, text) {
  const letters = [...text];
  const room = Math.max(2, Math.floor((width - 6) / LETTER));
  return svg(
    "g", { class: "node" },
    svg("title", {}, text),
    svg("rect", { x: x - width / 2, y: y - 10, width, height: 20, rx: 10 }),
    svg("svg", { x: x - width / 2 + 2, y: y - 10, width: width - 4, height: 20 }, // it clips unusually wide letters
      svg("text", { x: "50%", y: 10 }, letters.length > room ? `${letters.slice(0, room - 1).join("")}\u2026` : text)),
  );
}

// A column of nodes for each type. Items that share a level, a category or a brand meet in its node.
export function hypergraph(hyperedges, nameOfId, width) {
  const edges = hyperedges.features ?? [...new Set(hyperedges.session)].map((id) => ({ id }));
  const columns = [
    { key: "price_level", title: "level", weight: 1.1, name: levelName, hyperedge: "price" },
    { key: "id", title: "item", weight: 3.6, name: nameOfId, hyperedge: "interest" },
    { key: "category", title: "category", weight: 2.6, name: String },
    { key: "brand", title: "brand", weight: 2.1, name: String },
  ]
    .map((column) => ({ ...column, values: [...new Set(edges.map((edge) => edge[column.key]).filter(Boolean))] }))
    .filter((column) => column.values.length);
  const height = ROW * Math.max(...columns.map((column) => column.values.length));
  const unit = width / columns.reduce((sum, column) => sum + column.weight, 0);
  let left = 0;
  for (const column of columns) {
    column.width = Math.min(column.weight * unit - 18, 260);
    column.x = left + (column.weight * unit) / 2;
    column.top = TOP + (height - ROW * column.values.length) / 2;
    column.y = (value) => column.top + ROW * (column.values.indexOf(value) + 0.5);
    left += column.weight * unit;
  }

  const enclosures = columns.filter((column) => column.hyperedge).map((column) =>
    svg("rect", {
      class: `hyperedge ${column.hyperedge}`, x: column.x - column.width / 2 - 5, y: column.top,
      width: column.width + 10, height: ROW * column.values.length, rx: 15,
    }));
  const bands = (columns.length > 1 ? edges : []).map((edge, place) => {
    const stops = columns.filter((column) => edge[column.key]).map((column) => {
      const [y, reach] = [column.y(edge[column.key]), Math.max(0, column.width / 2 - 10)];
      return `${column.x - reach} ${y} H${column.x + reach}`;
    });
    return svg("path", { class: "features", d: `M${stops.join(" L")}`, stroke: `hsl(${(140 + place * 137) % 360} 60% 50%)` });
  });
  const nodes = columns.flatMap((column) => [
    svg("text", { class: "label", x: column.x, y: 10 }, column.title),
    ...column.values.map((value) => node(column.x, column.y(value), column.width, column.name(value))),
  ]);
  const summary = edges.map((edge) =>
    columns.filter(({ key }) => edge[key]).map(({ key, title, name }) => `${title} ${name(edge[key])}`).join(", "));
  return [
    svg("svg", { width, height: TOP + height + 2, role: "img", "aria-label": summary.join("; ") }, enclosures, bands, nodes),
    hint([
      "The blue frame is the session hyperedge.",
      enclosures.length > 1 && "The orange one is the price hyperedge.",
      columns.length > 1 && "Each band is one item's feature hyperedge.",
    ].filter(Boolean).join(" ")),
  ];
}

export function preference(levels, held, width) {
  const bars = [...levels.filter(({ level }) => level !== null), ...levels.filter(({ level, probability }) => level === null && probability >= 0.005)];
  const [step, base] = [width / bars.length, 78];
  const highest = Math.max(...bars.map((bar) => bar.probability));
  const percent = (bar) => `${Math.round(100 * bar.probability)}%`;
  const drawn = bars.flatMap((bar, place) => {
    const [x, height] = [step * (place + 0.5), Math.max(1, (60 * bar.probability) / highest)];
    return [
      svg("rect", { class: "share", x: x - step * 0.4, y: base - height, width: step * 0.8, height, rx: 2 },
        svg("title", {}, `level ${levelName(bar.level)}: ${percent(bar)}`)),
      step > 24 && svg("text", { x, y: base - height - 8 }, percent(bar)),
      (step > 16 || bar.level % 10 === 0) && svg("text", { class: "label", x, y: base + 10 }, levelName(bar.level)),
      held.includes(bar.level) && svg("circle", { class: "held", cx: x, cy: base + 23, r: 3 }),
    ];
  });
  const summary = bars.map((bar) => `level ${levelName(bar.level)} ${percent(bar)}`).join(", ");
  return [
    svg("svg", { width, height: base + 28, role: "img", "aria-label": summary }, drawn),
    hint("The chance that the next item has each level. Level 1 is the cheapest of its category; dots mark the session's own."),
  ];
}
