// The live version's validation scores beside its baselines.

import { hint, html } from "./elements.js";

const METRICS = { precision_at_20: "P@20", mrr_at_20: "MRR@20" };

export function scores({ metrics: { validation } }) {
  const modes = [["seen allowed", validation], ["seen left out", validation.unseen]].filter(([, mode]) => mode?.cases);
  const row = (name, pick) => html(
    "tr", {},
    html("th", { scope: "row" }, name),
    modes.flatMap(([, mode]) => Object.keys(METRICS).map((metric) => html("td", {}, pick(mode)?.[metric]?.toFixed(2) ?? "-"))),
  );
  const baselines = Object.keys(validation.baselines ?? {});
  return [
    html(
      "table", {},
      html(
        "thead", {},
        html("tr", {}, html("th"), modes.map(([title]) => html("th", { colspan: 2, scope: "colgroup" }, title))),
        html("tr", {}, html("th"), modes.flatMap(() => Object.values(METRICS).map((label) => html("th", { scope: "col" }, label)))),
      ),
      html("tbody", {}, row("this version", (mode) => mode), baselines.map((name) => row(name, (mode) => mode.baselines?.[name]))),
    ),
    hint(`In percent, on ${validation.cases.toLocaleString("en")} cases of the log's newest sessions, before the fit on all data.`
      + (baselines.length ? "" : " Export the log again to score the baselines too.")),
  ];
}
