// Numbers, times and states as people read them.

import { h } from "./dom.js";
import { localClock, localOffset, offsetName } from "./plot.js";

const NONE = "–";
const HOUR = 3_600_000;
const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

// The label, and the tone that gives its shape and colour.
const STATES = {
  critical: ["Critical", "critical"],
  warning: ["Warning", "warning"],
  damaged: ["Damaged", "notice"],
  drift: ["Drifting", "notice"],
  silent: ["Silent", "notice"],
  sensor_fault: ["Sensor fault", "notice"],
  unfamiliar: ["Unfamiliar", "notice"],
  warming_up: ["Warming up", "quiet"],
  stopped: ["Stopped", "quiet"],
  normal: ["Normal", "good"],
};

export const ASSIGNMENT = { owner: "Owner", work_order: "Work order", failure_code: "Failure code" };

/** Such as "Owner: Shift B · Work order: 17", or empty. */
export const assignment = (episode) =>
  Object.entries(ASSIGNMENT)
    .filter(([name]) => episode[name])
    .map(([name, label]) => `${label}: ${episode[name]}`)
    .join(" · ");

export const stateName = (state) => STATES[state][0];
export const tone = (state) => STATES[state][1];
export const badge = (state) => h(`span.badge.${tone(state)}`, stateName(state));
export const tag = (text) => h("span.tag", text);

export const assetLink = (name, rest = "") => `#/assets/${encodeURIComponent(name)}${rest}`;
export const episodeLink = (asset, id) => assetLink(asset, `/episodes/${id}`);

export const whole = (value) => value?.toLocaleString("en") ?? NONE;
export const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, places = 0) =>
  share == null ? NONE : `${(100 * share).toFixed(places)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (name) => name.replaceAll("_", " ");

/** Three significant digits, or as many as it takes to tell it from `other`. */
export function number(value, other = value) {
  if (value == null) return NONE;
  const size = Math.max(Math.abs(value), Math.abs(other));
  if (size === 0) return "0";
  const usual = 2 - Math.floor(Math.log10(size));
  const apart = value === other ? usual : 1 - Math.floor(Math.log10(Math.abs(value - other)));
  const extra = Math.min(Math.max(apart - usual, 0), 14);
  if (size < 1e-4 || size >= 1e15) return value.toExponential(2 + extra);
  const places = Math.max(usual + extra, 0);
  return value.toLocaleString("en", {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
    signDisplay: "negative",
  });
}

export function pValue(value) {
  if (value == null) return NONE;
  if (value < 1e-12) return "< 1e-12";
  return value < 0.001 ? value.toExponential(0) : value.toPrecision(2);
}

export function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? UNITS.at(-1);
  return seconds < 1 ? "under 1 s" : `${whole(Math.round(seconds / size))} ${unit}`;
}

export const clockText = (time) => localClock(+new Date(time)).slice(0, 19);

/** Around a change of the clocks, when an hour may come twice, it says which offset it is in. */
export function timeText(time) {
  const at = +new Date(time);
  const changing = localOffset(at - HOUR) !== localOffset(at + HOUR);
  return clockText(at).replace("T", " ") + (changing ? ` ${offsetName(at)}` : "");
}

export const moment = (time) =>
  h("time", { datetime: new Date(time).toISOString() }, timeText(time));

export function ago(time) {
  if (!time) return "never";
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 5 ? "just now" : `${duration(seconds)} ago`;
}

export function some(names, most = 4) {
  return (
    names.slice(0, most).join(", ") +
    (names.length > most ? ` and ${names.length - most} more` : "")
  );
}

/** Such as "vibration high, flow low". */
export const moves = (parts) =>
  some(
    parts.map((part) => `${part.sensor} ${part.value > part.expected ? "high" : "low"}`),
    3,
  );

/** For a trend that has a date. */
export function timeToAct({ sensor, days_to_limit: { limit, earliest, latest } }) {
  if (latest === 0) return `${sensor} has reached its limit of ${limit}`;
  const [first, last] = [earliest, latest].map(Math.round);
  const range = `${first === last ? "about" : `${first} to`} ${count(last, "day")}`;
  const days = latest === null ? `${count(first, "day")} or more` : range;
  return `${sensor} reaches its limit of ${limit} in ${days}`;
}

export function warmUp(status) {
  if (status.run_in_seconds > 0)
    return `The run-in ends after ${duration(status.run_in_seconds)} more of running`;
  const progress = h("progress.share", { value: status.warm_up_progress, "aria-label": "Warm-up" });
  return h("span", progress, ` ${percent(status.warm_up_progress)}`);
}

export const modes = (status) =>
  [
    status.muted_until && "Muted",
    status.shadow && "Shadow",
    status.learning === "frozen" && "Frozen",
  ].filter(Boolean);
export const modeTags = (status) => modes(status).map(tag);
