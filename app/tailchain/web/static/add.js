// The ways to start an asset. A first visit shows these in place of the fleet.

import { assetPath, request, token } from "./api.js";
import { card, h, hint, toast } from "./dom.js";
import { assetLink, count } from "./format.js";
import { ask, field, form, noteField } from "./forms.js";

const nameField = (label) =>
  field(label, {
    name: "asset",
    required: true,
    maxlength: 200,
    placeholder: "pump-1",
    autocomplete: "off",
  });

export function addView(visit) {
  visit.show("Add an asset", ...waysToAdd("Add an asset"));
}

export function waysToAdd(title) {
  const intro =
    "Tailchain learns what healthy looks like from an asset's own readings. It needs no fault labels.";
  return [
    h("div.stack.tight", h("h1", title), h("p", intro)),
    h("div.pair", h("div.stack", sendCard(), importCard()), historyCard()),
  ];
}

function sendCard() {
  const command = [
    `curl ${new URL(assetPath("pump-1", "/readings"), location.href)}`,
    token() && '-H "Authorization: Bearer $TAILCHAIN_TOKEN"',
    "-H 'Content-Type: application/json'",
    `-d '{"values": {"pressure": 2.71, "current": 1.32}}'`,
  ];
  return card(
    "Send a reading",
    hint("The first reading creates the asset, and scoring starts once it has warmed up."),
    h("pre", command.filter(Boolean).join(" \\\n  ")),
    hint("Telegraf, Prometheus remote write and MQTT can send too."),
  );
}

function historyCard() {
  let upload;
  const cancel = h("button", { type: "button", hidden: true, onclick: () => upload.abort() }, "Cancel the upload");
  const load = async (values) => {
    const asset = values.asset.trim();
    const loadAndShow = async (signal, note) => {
      await loadHistory(asset, { ...values, note }, signal);
      location.hash = assetLink(asset);
    };
    if (await hasReadings(asset)) {
      const text = `The file's readings would join what it has learnt. For another machine, cancel and choose another name. You can undo it from the action log.`;
      const question = { title: `${asset} already exists`, text, label: "Add to its history" };
      return ask({ ...question, fields: noteField() }, ({ note }, signal) => loadAndShow(signal, note));
    }
    upload = new AbortController();
    cancel.hidden = false;
    await loadAndShow(upload.signal).finally(() => (cancel.hidden = true));
  };
  const why = hint("With readings from a healthy spell, there is no warm-up.");
  return card(
    "Start from a history file",
    why,
    form([nameField("Asset name"), historyFields(), h("div", cancel)], "Load history", load),
  );
}

async function hasReadings(asset) {
  try {
    return (await request("GET", assetPath(asset))).sensors?.length > 0;
  } catch (error) {
    if (error.status === 404) return false;
    throw error;
  }
}

export function askForHistory(visit, asset) {
  const text =
    "Its readings join the reference, so give only ones known to be healthy. You can undo it from the action log.";
  const fields = [historyFields(), noteField()];
  ask({ title: "Load healthy history", text, fields, label: "Load history" }, async (values, signal) => {
    await loadHistory(asset, values, signal);
    visit.refresh();
  });
}

function historyFields() {
  return [
    field(
      "History file",
      { name: "file", type: "file", accept: ".csv,.tsv,.txt,.gz,.xlsx,.parquet", required: true },
      "CSV, Excel or Parquet of up to 32 MB: a time column, and a column for each sensor. For more, use tailchain send --history.",
    ),
    field(
      "File options",
      { name: "options", placeholder: "--ignore batch --date-order dmy", autocomplete: "off" },
      "Optional, and the same as on the command line. If the file is ambiguous, the message names the option to give.",
    ),
  ];
}

async function loadHistory(asset, { file, options, note = "" }, signal) {
  const query = [...fileOptions(options), ["note", note]];
  const upload = { body: file, type: "text/csv", query, signal };
  const receipt = await request("POST", assetPath(asset, "/history"), upload).catch((error) => {
    throw signal.aborted ? new Error("The upload was cancelled.") : error;
  });
  const loaded = `${count(receipt.rows, "reading")} of ${count(receipt.sensors.length, "sensor")}`;
  toast(receipt.duplicate ? "This history was already loaded." : `Loaded ${loaded}.`);
  fileNotes.set(asset, receipt.notes);
  fileAdvice.set(asset, receipt.advice.join("\n"));
}

/** How each asset's latest history file was read, for its page to show. */
export const fileNotes = new Map();
export const fileAdvice = new Map();

function fileOptions(text) {
  const option = /--([a-z-]+)[\s=]+(?:"([^"]*)"|'([^']*)'|(\S+))/g;
  const rest = text.replace(option, "").trim();
  if (rest)
    throw new Error(
      `Cannot read "${rest}". Write each option as --name value, with quotes around a value that has spaces.`,
    );
  return [...text.matchAll(option)].map(([, name, ...values]) => [
    name.replaceAll("-", "_"),
    values.join(""),
  ]);
}

function importCard() {
  const fields = [
    nameField("New asset's name"),
    field("Export file", { name: "file", type: "file", required: true }),
    field(
      "It comes from a sibling",
      { name: "sibling", type: "checkbox" },
      "Take what was learnt, but no episodes or counts.",
    ),
    noteField(),
  ];
  const load = async ({ asset, file, sibling, note }) => {
    const upload = {
      body: file,
      type: "application/octet-stream",
      query: { sibling: Boolean(sibling), note },
    };
    location.hash = assetLink(
      (await request("POST", assetPath(asset.trim(), "/import"), upload)).asset,
    );
  };
  return h(
    "details.card",
    h("summary", h("strong", "Import an exported asset")),
    form(fields, "Import", load),
  );
}
