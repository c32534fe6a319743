// Calls the service that served this page. Paths are relative, so the page also works behind a proxy's prefix.

let key = "";

export class KeyNeeded extends Error {}

export function useKey(text) {
  key = text.trim();
}

export async function call(path, { body, signal } = {}) {
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, and the server compares those of UTF-8.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  let response;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The service cannot be reached.");
  }
  if (response.ok) return response.json();
  if (response.status === 401) throw new KeyNeeded(key ? "That key was refused." : "");
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  const reason = Array.isArray(detail) ? detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}`).join("; ") : detail;
  throw new Error(`The service answered ${response.status}: ${reason}`);
}

// Each call ends the one before, so that a slow answer never overwrites a newer one.
export function latestOnly() {
  let controller;
  return (path, body) => {
    controller?.abort();
    controller = new AbortController();
    return call(path, { body, signal: controller.signal });
  };
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// It names the key's variable, so that the key itself is never shown or copied.
export function curlLine(body) {
  const url = quoted(new URL("recommend", location.origin + location.pathname).href);
  const authorization = key ? ' -H "Authorization: Bearer $BIPNET_API_KEY"' : "";
  return `curl -s ${url} -H 'Content-Type: application/json'${authorization} -d ${quoted(JSON.stringify(body))}`;
}
