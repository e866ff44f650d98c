// An asset's actions and their log.

import { actionButton, ACTIONS, undoButton } from "./actions.js";
import { askForHistory } from "./add.js";
import { assetPath, download, request } from "./api.js";
import { button, card, facts, h, hint, toast, update } from "./dom.js";
import { number, pValue, spaced } from "./format.js";
import { ask, field, form, noteField, operatorButton } from "./forms.js";
import { differenceTable, logTable } from "./tables.js";

const choice = (text, control) => h("div.choice", h("p", text), control);

export function actionsTab(visit, asset) {
  const [choices, history] = [h("div.pair"), h("div.stack")];
  const offer = (action) =>
    choice(ACTIONS[action].text, actionButton(visit, asset, action));

  function draw(status, [own, ofTheFleet]) {
    const undo = (entry) => undoButton(visit, asset, entry);
    const log = [...own, ...ofTheFleet].sort((a, b) => new Date(b.time) - new Date(a.time));
    const exported = () => download(assetPath(asset, "/export"), `${asset}.tailchain`);
    const learning = card(
      "Learning",
      offer(status.learning === "frozen" ? "resume" : "freeze"),
      offer("exclude"),
      choice(
        "Adds a file of healthy readings to the reference.",
        operatorButton("Load history", () => askForHistory(visit, asset)),
      ),
    );
    const upkeep = card(
      "Maintenance",
      offer(status.muted_until ? "unmute" : "mute"),
      offer("overhaul"),
      choice(
        "Saves the asset as one file, to move it or to start a sibling from it.",
        button("Export", exported),
      ),
      choice("Removes the asset and all that is stored about it.", deleteButton(asset)),
    );
    update(choices, learning, upkeep);
    update(
      history,
      card("Action log", log.length ? logTable(asset, log, undo) : hint("No actions so far.")),
    );
  }

  return {
    elements: [choices, history, tryCard(visit, asset)],
    load: () =>
      Promise.all([visit.get(assetPath(asset, "/actions")), visit.get("v1/actions", { asset })]),
    draw,
  };
}

export function deleteButton(asset) {
  const remove = async (values) => {
    if (values.asset !== asset) throw new Error("That is not this asset's name.");
    await request("DELETE", assetPath(asset), { query: { note: values.note } });
    toast(`Deleted ${asset}.`);
    location.hash = "#/";
  };
  const text =
    "Its model, episodes and log go for good. If readings keep arriving, it starts again from nothing.";
  const fields = () => [
    field("Type its name to confirm", { name: "asset", required: true, autocomplete: "off" }),
    noteField(),
  ];
  return operatorButton(
    "Delete",
    () =>
      ask(
        { title: `Delete ${asset}`, text, fields: fields(), label: "Delete", danger: true },
        remove,
      ),
    ".danger",
  );
}

function tryCard(visit, asset) {
  const [inputs, outcome] = [h("div.fields"), h("div.stack", { role: "status" })];
  const ontoggle = async ({ newState }) => {
    if (newState !== "open" || inputs.children.length) return;
    const [status, recent] = await Promise.all([
      visit.get(assetPath(asset)),
      visit.get(assetPath(asset, "/recent"), { limit: 1 }),
    ]).catch((error) => [toast(error.message)]);
    if (!status) return;
    const input = (name) =>
      field(name, {
        type: "number",
        step: "any",
        "data-sensor": name,
        value: recent.values[name]?.[0],
      });
    inputs.replaceChildren(...status.sensors.map(input));
  };
  const score = async () => {
    const entry = (input) => [
      input.dataset.sensor,
      input.value === "" ? null : input.valueAsNumber,
    ];
    const values = Object.fromEntries([...inputs.querySelectorAll("input")].map(entry));
    const { timestamp } = await visit.get(assetPath(asset)); // its clock need not be the service's
    const result = await request("POST", assetPath(asset, "/score"), {
      json: { timestamp, values },
    });
    const verdict = facts(
      ["Status", spaced(result.status)],
      ["p-value", pValue(result.p_value)],
      ["Distance", number(result.distance)],
      ["In alarm", result.alarm ? "Yes" : "No"],
    );
    update(
      outcome,
      verdict,
      result.contributors.length > 0 && differenceTable(result.contributors, "Value", "Expected"),
    );
  };
  const help = hint(
    "It is scored as if it came next, and nothing is recorded. An empty sensor counts as missing.",
  );
  return h(
    "details.card",
    { ontoggle },
    h("summary", h("strong", "Try a reading")),
    h("div.stack", form([help, inputs], "Score", score, { forReaders: true }), outcome),
  );
}
