// The settings form of an asset or a group, built from the service's own schema.

import { assetPath, request } from "./api.js";
import { h, hint, toast } from "./dom.js";
import { sentence, spaced } from "./format.js";
import { field, form, noteField } from "./forms.js";

const GROUP = { type: "string", description: "The group whose settings it inherits." };
const NAME_SENSORS = ["context", "ignore", "kinds", "limits", "least_deviations", "running_when"];
const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function pair(line) {
  const [, name, value] = line.match(/^(.*?)\s*=\s*(.*)$/) ?? [];
  if (!name) throw new Error(`Write "${line}" as name = value.`);
  return [name, value];
}

// How each type of setting is written in its box, and read back.
const TYPES = {
  string: { read: String },
  number: { read: Number, input: { type: "number", step: "any" } },
  integer: { read: Number, input: { type: "number" } },
  boolean: {
    read: (text) => text === "yes",
    write: (value) => (value ? "yes" : "no"),
    choices: ["yes", "no"],
  },
  array: { read: lines, write: (names) => names.join("\n"), rule: "Put each on its own line." },
  object: {
    read: (text) => Object.fromEntries(lines(text).map(pair)),
    write: (labels) =>
      Object.entries(labels)
        .map((each) => each.join(" = "))
        .join("\n"),
    rule: "Write name = value, each on its own line.",
  },
};

/** The names that exist, as buttons that write one into the box. */
function offers(names, control) {
  const write = (name) => {
    const before = control.value.trim();
    const joint = control.matches("textarea") ? "\n" : " ";
    control.value = before ? before + joint + name : name;
    control.focus();
    control.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const offer = (name) => h("button", { type: "button", onclick: () => write(name) }, name);
  return h("details", h("summary.hint", "Choose a sensor"), h("div.row", names.map(offer)));
}

function valuesOf({ additionalProperties: values }) {
  return values?.enum && `The values are ${values.enum.join(", ")}.`;
}

function setting(name, schema, own, inherited, sensors) {
  const {
    read,
    write = String,
    input,
    rule,
    choices = schema.enum,
  } = TYPES[(schema.anyOf?.[0] ?? schema).type];
  const [text, placeholder] = [own, inherited].map((value) => (value == null ? "" : write(value)));
  const option = (value, label = value) => h("option", { value, selected: value === text }, label);
  let control = h("input", { ...input, value: text, placeholder, autocomplete: "off" });
  if (rule) control = h("textarea", { rows: 2, placeholder }, text);
  if (choices)
    control = h(
      "select",
      option("", placeholder ? `Inherit (${placeholder})` : "Inherit"),
      choices.map((each) => option(each)),
    );
  const label = name === "k" ? name : sentence(spaced(name));
  const element = field(label, control, [schema.description, rule, valuesOf(schema)].filter(Boolean).join(" "));
  if (NAME_SENSORS.includes(name) && sensors.length) element.append(offers(sensors, control));
  return {
    element,
    change: () =>
      control.value === text
        ? []
        : [[name, control.value.trim() ? read(control.value.trim()) : null]],
  };
}

/** `load` gives the settings' `own` values and those in `effective`. Only changes are sent to `path`. */
export async function settingsCard(visit, path, extra, load, help) {
  const schemas = Object.entries({ ...extra, ...(await visit.get("page/settings")).properties });
  const card = h("section.card");

  async function fill() {
    const { own, effective = {}, sensors = [] } = await load();
    const settings = schemas.map(([name, schema]) =>
      setting(name, schema, own[name], own[name] == null ? effective[name] : null, sensors),
    );
    const save = async ({ note }) => {
      const json = Object.fromEntries(settings.flatMap((each) => each.change()));
      if (!Object.keys(json).length) throw new Error("Nothing has changed.");
      await request("PATCH", path, { json, query: { note } });
    };
    const afterwards = async () => {
      await Promise.all([fill(), visit.refresh()]);
      card.querySelector("button").focus();
      toast("Saved the settings.");
    };
    card.replaceChildren(
      hint(help),
      form(
        [
          h(
            "div.fields",
            settings.map((each) => each.element),
          ),
          noteField(),
        ],
        "Save settings",
        save,
        { afterwards },
      ),
    );
  }

  await fill();
  return card;
}

export async function settingsTab(visit, asset) {
  const path = assetPath(asset, "/settings");
  const load = async () => {
    const { own, effective, group } = await visit.get(path);
    const { sensors } = await visit.get(assetPath(asset));
    return { own, effective: { ...effective, group }, sensors };
  };
  // Its own group may have been deleted since.
  const groups = [...Object.keys(await visit.get("v1/groups")), (await visit.get(path)).own.group];
  const group = { ...GROUP, enum: [...new Set(groups.filter(Boolean))] };
  const help =
    "An empty box inherits the value shown in grey, from the asset's group or the service.";
  return { elements: [await settingsCard(visit, path, { group }, load, help)] };
}
