// The page's state, and what each control does to it.

import { KeyNeeded, call, curlLine, latestOnly, useKey } from "./api.js";
import { hypergraph, preference } from "./drawings.js";
import { byId, hint, html, replaceRows } from "./elements.js";
import { foundRow, nameOf, recommendedRows, sessionRow } from "./rows.js";
import { scores } from "./scores.js";

const FOUND = 20;
const TYPING_PAUSE = 120; // milliseconds
const session = []; // of { item, price }, oldest first; `price` is set if the visitor saw another one
const labels = { category: new Set(), brand: new Set() }; // those met so far, which the filters offer
const [askSearch, askLabels, askRecommend] = [latestOnly(), latestOnly(), latestOnly()];
let answer = null;
let version = null;

function guarded(action) {
  return async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      if (error.name === "AbortError") return;
      complain(error.message);
      if (error instanceof KeyNeeded) lock(true);
    }
  };
}

function complain(message) {
  byId("problem").textContent = message;
  byId("problem").hidden = !message;
}

function lock(locked) {
  byId("unlock").hidden = !locked;
  document.querySelector("main").hidden = locked;
  byId(locked ? "key" : "query").focus({ preventScroll: true });
}

function afterTyping(action) {
  let timer;
  const soon = (...given) => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE, ...given);
  };
  return Object.assign(soon, { cancel: () => clearTimeout(timer) });
}

// A number field would read 1,5 as 15 in some browsers. Undefined if empty, and NaN if it is no price.
function priceIn(input) {
  const text = input.value.trim();
  const readable = /^(\d+[.,]?\d*|[.,]\d+)$/.test(text) && !/^[1-9]\d{0,2},\d{3}$/.test(text);
  input.setAttribute("aria-invalid", Boolean(text) && !readable);
  return text ? (readable ? Number(text.replace(",", ".")) : NaN) : undefined;
}

function labelIn(feature) {
  const text = byId(feature).value.trim();
  const known = labels[feature].has(text) ? text : [...labels[feature]].find((name) => name.toLowerCase() === text.toLowerCase());
  return text ? [known ?? text] : undefined;
}

function learnLabels(items) {
  for (const [feature, list] of [["category", "categories"], ["brand", "brands"]]) {
    for (const name of items.map((item) => item[feature])) {
      if (name && !labels[feature].has(name)) byId(list).append(html("option", { value: name }));
      if (name) labels[feature].add(name);
    }
  }
}

function request() {
  const filter = {
    categories: labelIn("category"),
    brands: labelIn("brand"),
    min_price: priceIn(byId("min-price")),
    max_price: priceIn(byId("max-price")),
  };
  if ([filter.min_price, filter.max_price, ...session.map(({ price }) => price)].some(Number.isNaN)) {
    throw new Error("Write a price as 19.90 or 1250, with no currency and no mark for thousands.");
  }
  if (!byId("count").validity.valid) throw new Error("Ask for 1 to 1000 items.");
  return {
    items: session.map(({ item, price }) => (price === undefined ? item.id : { id: item.id, price })),
    k: byId("count").valueAsNumber,
    exclude_seen: byId("exclude-seen").checked ? undefined : false,
    filter: Object.values(filter).some((part) => part !== undefined) ? filter : undefined,
    explain: true,
  };
}

const search = guarded(async () => {
  const query = byId("query").value;
  const { items } = await askSearch(`items?${new URLSearchParams({ q: query, k: FOUND })}`);
  learnLabels(items);
  replaceRows(byId("found"), items.map((item) => foundRow(item, add)), byId("query"));
  byId("found").scrollTop = 0;
  const count = items.length === FOUND ? `The first ${FOUND} matches.` : `${items.length || "No"} found.`;
  byId("found-note").textContent = query.trim() ? count : "The most popular items.";
});

const recommend = guarded(async () => {
  const list = byId("recommendations");
  list.setAttribute("aria-busy", true); // and so it stays if there is no answer
  const body = request();
  const before = answer?.items.map((item) => item.id) ?? [];
  answer = await askRecommend("recommend", body);
  complain("");
  learnLabels(answer.items);
  document.body.classList.toggle("unpriced", answer.strategy === "model" && !isPriced());
  replaceRows(list, recommendedRows(answer.items, before, add), byId("category"));
  byId("strategy").textContent = strategy();
  byId("curl").textContent = curlLine(body);
  byId("copy").textContent = "Copy";
  draw();
  list.setAttribute("aria-busy", false);
  if (answer.model_version !== version) await showModel();
});

// A model that was trained without prices gives no item a level.
const isPriced = () =>
  answer.explanation?.hyperedges.price?.some(Boolean) || answer.items.some((item) => item.explanation?.price_level);

function strategy() {
  if (!answer.items.length) return "No item passes these filters. A category or brand must be given in full.";
  if (answer.strategy === "popular") return "Popular items, until the session holds an item that the model knows.";
  const parts = isPriced() ? "A score is interest plus price." : "Prices play no part here.";
  return `For a session of ${session.length}. ${parts}`;
}

function draw() {
  const { hyperedges, price_levels: levels } = answer?.explanation ?? {};
  const width = byId("hypergraph").clientWidth;
  const nameOfId = (id) => nameOf(session.find(({ item }) => item.id === id)?.item ?? { id });
  const waiting = () => [hint("Add an item to the session to see it.")];
  byId("hypergraph").replaceChildren(...(hyperedges ? hypergraph(hyperedges, nameOfId, width) : waiting()));
  if (levels && isPriced()) byId("preference").replaceChildren(...preference(levels, hyperedges.price, width));
  else byId("preference").replaceChildren(...(hyperedges ? [hint("No item here has a price level.")] : waiting()));
}

async function showModel() {
  const model = await call("model");
  version = model.model_version;
  const sizes = ["items", "sessions"].map((name) => `${model.data[name].toLocaleString("en")} ${name}`);
  byId("version").textContent = `Version ${version}, trained on ${sizes.join(" and ")}`;
  byId("scores").replaceChildren(...scores(model));
}

const [searchSoon, recommendSoon] = [afterTyping(search), afterTyping(recommend)];

function add(item) {
  const entry = { item };
  const reprice = (input) => {
    const price = priceIn(input);
    entry.price = price === item.price || price === 0 ? undefined : price;
    input.classList.toggle("changed", entry.price !== undefined);
    recommendSoon();
  };
  entry.row = sessionRow(entry, reprice, () => remove(session.indexOf(entry), 1));
  session.push(entry);
  sessionChanged();
}

function remove(first, count) {
  session.splice(first, count);
  sessionChanged();
}

function sessionChanged() {
  replaceRows(byId("session"), session.map(({ row }) => row), byId("query"));
  byId("clear").hidden = !session.length;
  byId("session-note").textContent = session.length
    ? "Oldest first. Type another price to see what it changes; the catalogue keeps its own."
    : "Add items as a visitor would click them.";
  recommend();
}

const start = guarded(async () => {
  await showModel();
  lock(false);
  sessionChanged();
  await search();
});

const offerLabels = guarded(async (input) => {
  learnLabels((await askLabels(`items?${new URLSearchParams({ q: input.value, k: 200 })}`)).items);
  recommend();
});

for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
byId("unlock").addEventListener("submit", () => {
  useKey(byId("key").value);
  byId("key").value = "";
  start();
});
byId("search").addEventListener("submit", async () => {
  searchSoon.cancel(); // it would abort this search, and the focus would go to an earlier match
  await search();
  byId("found").querySelector("button")?.focus();
});
byId("query").addEventListener("input", searchSoon);
byId("filters").addEventListener("input", afterTyping(({ target }) => (target.list ? offerLabels(target) : recommend())));
byId("clear").addEventListener("click", () => {
  byId("query").focus({ preventScroll: true });
  remove(0, session.length);
});
byId("copy").addEventListener("click", guarded(async () => {
  getSelection().selectAllChildren(byId("curl"));
  // The clipboard is offered only over HTTPS and on loopback.
  await navigator.clipboard?.writeText(byId("curl").textContent);
  byId("copy").textContent = navigator.clipboard ? "Copied" : "Selected";
}));
addEventListener("resize", draw);
start();
