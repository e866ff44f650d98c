// What an operator can tell the service. Each action is explained, and takes a note, before it is sent.

import { assetPath, request } from "./api.js";
import { h, toast } from "./dom.js";
import { ASSIGNMENT, clockText } from "./format.js";
import { ask, field, noteField, operatorButton } from "./forms.js";
import { localOffset } from "./plot.js";

const hoursField = (label, value, min) =>
  field(label, { name: "hours", type: "number", value, min, step: "any", required: true });
const timeField = (label, name, time) =>
  field(label, { name, type: "datetime-local", step: 1, required: true, value: clockText(time) });

const assignmentField = (name, episode) =>
  field(ASSIGNMENT[name], { name, value: episode[name], maxlength: 100 });

const zoneField = () =>
  field(
    "Zone",
    h(
      "select",
      { name: "zone" },
      h("option", { value: "local" }, `This browser's (${new Intl.DateTimeFormat().resolvedOptions().timeZone})`),
      h("option", { value: "utc" }, "UTC"),
    ),
    "A file's times count as UTC, unless it or its options gave a zone.",
  );

/** With its offset, so that the service answers in the same zone. */
function zoned(clock, zone) {
  const offset = zone === "utc" ? 0 : localOffset(+new Date(clock));
  return `${clock}${offset < 0 ? "-" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}`;
}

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
  accept_drift: {
    label: "Accept the drift",
    text: "The way it runs now becomes its baseline, and drift and trends are measured from there. Wear that you accept is no longer shown. You can undo it.",
  },
  assign: {
    label: "Assign",
    text: "These go into the episode's notifications and the CSV. Paging goes on until it is acknowledged.",
    fields: (episode) => Object.keys(ASSIGNMENT).map((name) => assignmentField(name, episode)),
    // Only what was changed, so that it does not take back what someone else set meanwhile.
    details: (values, episode) =>
      Object.fromEntries(
        Object.keys(ASSIGNMENT)
          .filter((name) => values[name] !== episode[name])
          .map((name) => [name, values[name]]),
      ),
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
      zoneField(),
    ],
    details: ({ start, end, zone }) => ({ start: zoned(start, zone), end: zoned(end, zone) }),
    foretell: (summary) => summary.replace("Excluded", "This will exclude"),
  },
  include: {
    label: "Learn it after all",
    text: "These readings join the reference, and such behaviour will not alarm. You can undo it.",
  },
  overhaul: {
    label: "Mark an overhaul",
    text: "Closes episodes, waits out the run-in, relearns, and says how the new baseline differs from the old.",
    fields: () => hoursField("Hours of run-in", 1, 0),
    details: ({ hours }) => ({ run_in_seconds: hours * 3600 }),
  },
  undo: {
    label: "Undo",
    text: "Takes back this action, and what was learnt from it.",
  },
};

/** `target` names the episode or mode, and `about` says in the dialog what will be acted on.
 * `subject` is what the action's fields start from. */
export function actionButton(
  visit,
  asset,
  action,
  { target, about = asset, subject, warning, kind, label = ACTIONS[action].label } = {},
) {
  const { text, fields, details, foretell } = ACTIONS[action];
  const post = (values, options) =>
    request("POST", assetPath(asset, "/actions"), {
      json: { action, note: values.note, ...target, ...details?.(values, subject) },
      ...options,
    });
  const open = () => {
    // One for each dialog, so that pressing again after a lost reply does nothing twice.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const send = async (values) => {
      toast(`${(await post(values, { key })).summary}.`);
      visit.refresh();
    };
    const outlook = foretell && h("p", { role: "status" });
    const parts = [warning && h("p.error", warning), fields?.(subject), outlook, noteField()];
    const dialog = ask({ title: label, text, label, about, fields: parts }, send);
    if (foretell)
      keepForetelling(dialog.querySelector("form"), outlook, async (values) =>
        foretell(`${(await post(values, { query: { dry_run: true } })).summary}.`),
      );
  };
  return operatorButton(label, open, kind);
}

function keepForetelling(form, outlook, tryOut) {
  let latest = 0;
  const show = async () => {
    const turn = ++latest;
    const values = Object.fromEntries(new FormData(form));
    const refused = (error) => h("span.error", error.message);
    const told = form.checkValidity() ? await tryOut(values).catch(refused) : "";
    if (turn === latest) outlook.replaceChildren(told);
  };
  form.addEventListener("change", show);
  show();
}

function acceptWarning(episode, alike) {
  const fault = episode.verdict === "fault" ? episode : alike[0];
  if (!fault) return null;
  const what = fault === episode ? "This episode was" : `It looks like episode ${fault.id}, which was`;
  return `${what} confirmed as a fault${fault.note && ` (${fault.note})`}. Accepted, that fault will no longer alarm.`;
}

export const assignButton = (visit, episode) =>
  actionButton(visit, episode.asset, "assign", {
    target: { episode: episode.id },
    about: `${episode.asset}, episode ${episode.id}`,
    subject: episode,
  });

/** `alike` are the confirmed faults that looked like it. */
export function reviewButtons(visit, { episode, alike }) {
  const about = `${episode.asset}, episode ${episode.id}`;
  const target = { episode: episode.id };
  const offer = (action, warning) =>
    actionButton(visit, episode.asset, action, { target, about, warning });
  return [
    !episode.acknowledged && !episode.end && offer("acknowledge"),
    !episode.verdict && offer("confirm"),
    episode.verdict !== "normal" && offer("accept", acceptWarning(episode, alike)),
    assignButton(visit, episode),
  ];
}

/** For an entry of the asset's log, if it can be undone. */
export const undoButton = (visit, asset, entry, label) =>
  entry?.undoable &&
  actionButton(visit, asset, "undo", {
    label,
    target: { entry: entry.id },
    about: `To undo: ${entry.summary}`,
  });
