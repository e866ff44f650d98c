// What an operator can tell the service. Each action is explained, and takes a note, before it is sent.

import { assetPath, request } from "./api.js";
import { toast } from "./dom.js";
import { clockText } from "./format.js";
import { ask, field, noteField, operatorButton } from "./forms.js";

const UNDOABLE = ["accept", "accept_mode", "exclude", "overhaul"];

const hoursField = (label, value, min) =>
  field(label, { name: "hours", type: "number", value, min, step: "any", required: true });
const timeField = (label, name, time) =>
  field(label, { name, type: "datetime-local", step: 1, required: true, value: clockText(time) });

export const ACTIONS = {
  acknowledge: {
    label: "Acknowledge",
    text: "Stops paging for this episode. It pages again if it turns critical or another sensor joins.",
  },
  confirm: {
    label: "Confirm as a fault",
    text: "Its readings are never learnt, and later episodes that look alike will show your note.",
  },
  accept: {
    label: "Accept as normal",
    text: "The episode closes and this behaviour no longer alarms. Other faults still do. You can undo it.",
  },
  accept_mode: {
    label: "Accept this mode",
    text: "Its episodes are accepted as normal, and this way of running no longer alarms. You can undo it.",
  },
  mute: {
    label: "Mute",
    text: "Pages no one during maintenance. Episodes are still recorded.",
    fields: () => hoursField("Hours", 2, 0.01),
    details: ({ hours }) => ({ seconds: hours * 3600 }),
  },
  unmute: {
    label: "End the mute",
    text: "Open and new episodes page again.",
    details: () => ({ action: "mute", seconds: 0 }),
  },
  freeze: {
    label: "Freeze learning",
    text: "Keeps the model exactly as it is. Scoring and alarms go on.",
  },
  resume: { label: "Resume learning", text: "Lets the model follow harmless change again." },
  exclude: {
    label: "Exclude a time span",
    text: "Keeps readings that were not healthy out of the reference and the baseline.",
    fields: () => [
      timeField("From", "start", Date.now() - 3_600_000),
      timeField("To", "end", Date.now()),
    ],
    details: ({ start, end }) => ({ start: new Date(start), end: new Date(end) }),
  },
  overhaul: {
    label: "Mark an overhaul",
    text: "Closes episodes, waits out the run-in, relearns, and says how the new baseline differs from the old.",
    fields: () => hoursField("Hours of run-in", 1, 0),
    details: ({ hours }) => ({ run_in_seconds: hours * 3600 }),
  },
  undo: {
    label: "Undo",
    text: "Takes back the last acceptance, exclusion or overhaul, and what was learnt from it.",
  },
};

/** `target` names the episode or mode, and `about` says in the dialog what will be acted on. */
export function actionButton(
  visit,
  asset,
  action,
  { target, about, kind, label = ACTIONS[action].label } = {},
) {
  const { text, fields, details } = ACTIONS[action];
  const send = async (values) => {
    const json = { action, note: values.note, ...target, ...details?.(values) };
    const entry = await request("POST", assetPath(asset, "/actions"), { json });
    toast(`${entry.summary}.`);
    visit.refresh();
  };
  const open = () =>
    ask({ title: label, text, label, about, fields: [fields?.(), noteField()] }, send);
  return operatorButton(label, open, kind);
}

export function reviewButtons(visit, episode) {
  const about = `${episode.asset}, episode ${episode.id}`;
  const offer = (action) =>
    actionButton(visit, episode.asset, action, { target: { episode: episode.id }, about });
  return [
    !episode.acknowledged && !episode.end && offer("acknowledge"),
    !episode.verdict && offer("confirm"),
    episode.verdict !== "normal" && offer("accept"),
  ];
}

/** The entry that an undo would take back, from a log that is newest first. */
export function nextToUndo(log) {
  let undone = 0;
  return log.find(({ action }) => {
    if (action === "undo") undone++;
    return UNDOABLE.includes(action) && undone-- === 0;
  });
}
