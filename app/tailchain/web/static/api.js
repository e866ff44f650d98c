// Talking to the service, and the token that it may ask for.

import { h, toast } from "./dom.js";

const TOKEN = "tailchain-token";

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

async function send(method, path, { json, body, type = "application/json", query, signal } = {}) {
  const headers = new Headers(method === "GET" ? {} : { "content-type": type });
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
    signal,
    body: body ?? JSON.stringify(json),
    cache: "no-store",
  };
  const reply = await fetch(url, options).catch(() => {
    signal?.throwIfAborted();
    throw new Refusal(0, "the service cannot be reached");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Refusal(reply.status, problem.error ?? `the service answered ${reply.status}`);
}

export async function request(method, path, options) {
  const reply = await send(method, path, options);
  return reply.status === 204 ? null : reply.json();
}

/** A plain link cannot carry the token. */
export async function download(path, fileName) {
  try {
    const href = URL.createObjectURL(await (await send("GET", path)).blob());
    h("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    toast(error.message);
  }
}
