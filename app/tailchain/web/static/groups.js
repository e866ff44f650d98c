// Groups: settings that several assets share.

import { request } from "./api.js";
import { h, hint, table, toast, update } from "./dom.js";
import { some, spaced } from "./format.js";
import { ask, field, noteField, operatorButton } from "./forms.js";
import { settingsCard } from "./settings.js";
import { siblingsCard } from "./siblings.js";

const PATTERNS = {
  type: "array",
  description: "Names or patterns, such as pump-*, of the assets that it claims.",
};
const groupPath = (name) => `v1/groups/${encodeURIComponent(name)}`;
const groupLink = (name) => `#/groups/${encodeURIComponent(name)}`;

const groupTable = (groups) =>
  table(
    groups,
    [
      ["Group", ([name]) => h("a", { href: groupLink(name) }, name)],
      ["Claims", ([, settings]) => some(settings.assets ?? []), "named"],
      [
        "Sets",
        ([, settings]) =>
          Object.keys(settings)
            .filter((name) => name !== "assets")
            .map(spaced)
            .join(", "),
        "long named",
      ],
    ],
    true,
  );

export async function groupsView(visit) {
  const text = "A group gives its settings to every asset that it claims, or that names it.";
  const create = () => {
    const fields = field("Name", {
      name: "name",
      required: true,
      maxlength: 200,
      placeholder: "pumps",
    });
    ask({ title: "New group", text, fields, label: "Create" }, async ({ name }) => {
      await request("PATCH", groupPath(name.trim()), { json: {} });
      location.hash = groupLink(name.trim());
    });
  };
  const heading = h("div.row.spread", h("h1", "Groups"), operatorButton("New group", create));
  const list = h("section.card");
  const draw = (groups) =>
    update(list, hint(text), groups.length ? groupTable(groups) : h("p", "There are none yet."));
  await visit.live(async () => Object.entries(await visit.get("v1/groups")), draw, 5000);
  visit.show("Groups", heading, list);
}

export async function groupView(visit, name) {
  const load = async () => ({ own: await visit.get(groupPath(name)) });
  const help =
    "An empty box inherits from the service. An asset's own settings come before its group's.";
  const settings = await settingsCard(visit, groupPath(name), { assets: PATTERNS }, load, help);
  const text =
    "Its assets stay, and lose its settings. What the settings file says of the group remains.";
  const remove = () =>
    ask(
      { title: `Delete ${name}`, text, fields: noteField(), label: "Delete", danger: true },
      async (query) => {
        await request("DELETE", groupPath(name), { query });
        const remains = Object.hasOwn(await request("GET", "v1/groups"), name);
        toast(remains ? `Reset ${name} to the settings file.` : `Deleted ${name}.`);
        location.hash = "#/groups";
      },
    );
  visit.show(
    name,
    h("div.row.spread", h("h1", `Group ${name}`), operatorButton("Delete", remove, ".danger")),
    await siblingsCard(visit, groupPath(name)),
    settings,
  );
}
