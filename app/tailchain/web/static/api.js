// Talking to the service, and the token that it may ask for.

import { h, toast } from "./dom.js";

const TOKEN = "tailchain-token";
const READ_TIMEOUT = 30_000;
const CHANGE_TIMEOUT = 120_000; // as for a download: it may carry a large file

export const session = { mayOperate: true };

export class Refusal extends Error {
  constructor(status, reason) {
    super(reason.charAt(0).toUpperCase() + reason.slice(1) + (reason.endsWith(".") ? "" : "."));
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function keepToken(text, remember) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  if (text) (remember ? localStorage : sessionStorage).setItem(TOKEN, text);
}

// Paths are relative, so that a proxy may serve everything under a prefix.
export const assetPath = (name, rest = "") => `v1/assets/${encodeURIComponent(name)}${rest}`;
export const pagePath = (name, rest) => `page/assets/${encodeURIComponent(name)}${rest}`;

async function send(
  method,
  path,
  { json, body, type = "application/json", query, signal, timeout, key } = {},
) {
  const deadline = AbortSignal.timeout(
    timeout ?? (method === "GET" ? READ_TIMEOUT : CHANGE_TIMEOUT),
  );
  const headers = new Headers(method === "GET" ? {} : { "content-type": type });
  if (key) headers.set("idempotency-key", key);
  // A header holds bytes, and the service compares the token's UTF-8.
  if (token())
    headers.set(
      "authorization",
      `Bearer ${String.fromCharCode(...new TextEncoder().encode(token()))}`,
    );
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  const options = {
    method,
    headers,
    signal: AbortSignal.any([deadline, signal].filter(Boolean)),
    body: body ?? JSON.stringify(json),
    cache: "no-store",
  };
  const lost = () => {
    signal?.throwIfAborted();
    const doubt = method === "GET" ? "" : ", so this may or may not have been done";
    throw new Refusal(
      0,
      `the service ${deadline.aborted ? "does not answer" : "cannot be reached"}${doubt}`,
    );
  };
  const reply = await fetch(url, options).catch(lost);
  const content = await reply.blob().catch(lost);
  if (reply.ok) return content;
  const problem = await new Response(content).json().catch(() => ({}));
  throw new Refusal(
    reply.status,
    problem.error ?? `the service is not answering properly (HTTP ${reply.status})`,
  );
}

export async function request(method, path, options) {
  const content = await send(method, path, options);
  return content.size ? new Response(content).json() : null;
}

/** A plain link cannot carry the token. */
export async function download(path, fileName) {
  try {
    const href = URL.createObjectURL(await send("GET", path, { timeout: CHANGE_TIMEOUT }));
    h("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    toast(error.message);
  }
}
