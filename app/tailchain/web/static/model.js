// An asset's model: what it holds, how its distances were fitted, and its chains.

import { pagePath } from "./api.js";
import { loadPlotly, plotsFor } from "./charts.js";
import { button, card, facts, h, hint, table, update } from "./dom.js";
import { count, duration, number, percent, spaced, whole } from "./format.js";

export function modelTab(visit, asset) {
  const [top, progress, details] = [
    h("section.card"),
    h("div.row", { role: "status" }),
    h("div.stack.diagnostics"),
  ];
  const plots = plotsFor(visit);
  let shown, busy, problem;

  async function diagnose() {
    [busy, problem] = [true, null];
    update(progress, hint("Working out the diagnostics. This takes a few seconds."));
    try {
      const [found] = await Promise.all([visit.get(pagePath(asset, "/diagnostics")), loadPlotly()]);
      details.replaceChildren(...diagnostics(found, plots));
      plots.prune();
      shown = found.model_version;
    } catch (error) {
      problem = error.message;
    }
    busy = false;
    visit.refresh();
  }

  function draw({ model, model_version: version }) {
    update(top, model ? summary(model, version) : hint("There is no model yet."));
    if (!model || busy) return;
    if (problem) update(progress, h("p.error", problem), button("Try again", diagnose));
    else if (!shown) diagnose();
    else
      update(
        progress,
        hint(`The diagnostics below are of version ${shown}.`),
        shown !== version && button("Update", diagnose),
      );
  }

  return { elements: [top, progress, details], draw };
}

function summary(model, version) {
  return facts(
    ["Version", whole(version), `Fitted ${duration(model.age_seconds)} ago`],
    [
      "Reference",
      count(model.reference_rows, "reading"),
      `${percent(model.window_fill)} full, over ${duration(model.window_seconds)}`,
    ],
    ["Sensors", whole(model.sensors.length)],
    [
      "Distribution",
      spaced(model.family),
      model.family_r2 !== null && `QQ R² ${model.family_r2.toFixed(4)}`,
    ],
    [
      "Chains",
      whole(model.chains.count),
      `${count(model.chains.outliers, "outlier")}, γ = ${number(model.chains.gamma)}`,
    ],
  );
}

function diagnostics({ figures, fits, family }, plots) {
  const plot = (name, kind = "") => {
    if (!figures[name]) return null;
    const element = h(`div.plot${kind}`, {
      role: "img",
      "aria-label": figures[name].layout.title.text,
    });
    plots.show(element, figures[name]);
    return element;
  };
  const name = (fit) =>
    fit.family === spaced(family) ? h("strong", `${fit.family} (in use)`) : fit.family;
  const source =
    family === "empirical"
      ? "No family predicts their tail well enough, so p-values come from the distances themselves, with a fitted Pareto tail. The charts show the closest family."
      : "P-values come from the family that best predicts their tail.";
  return [
    card(
      "Fit",
      hint(`Distances of healthy readings that were held out of the reference. ${source}`),
      h("div.pair", plot("histogram"), plot("qq")),
      fits.length > 0 &&
        table(fits, [
          ["Family", name],
          ["Parameters", (fit) => fit.parameters],
          ["QQ R²", (fit) => fit.r2, "number"],
        ]),
    ),
    card(
      "Chains",
      hint(
        "A reference reading joins a chain if its link is at most γ times the chain's mean link. Links are measured in every sensor, so one that looks short here may be long.",
      ),
      plot("chains", ".tall"),
    ),
    card(
      "Other values of k",
      hint("The reference readings, each against its k-th neighbour."),
      h("div.pair", plot("sweep_flags"), plot("sweep_fit")),
    ),
  ];
}
