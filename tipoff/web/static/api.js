/** Nothing answered at the page's own address. */
export class Unreachable extends Error {}

/** The token or cookie is missing, or is no longer good. */
export class Unauthorised extends Error {}

/** With `body` it is a POST. A user's mistake is thrown as an Error with the server's words. */
export async function request(path, { token, body, signal, raw } = {}) {
  let response, text;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: body && JSON.stringify(body),
      signal,
    });
    if (raw && response.ok) return await response.blob();
    text = await response.text();
  } catch {
    throw new Unreachable("There was no answer.");
  }
  if (response.ok) return JSON.parse(text);
  // A proxy's answer, when what is behind it is down.
  if (response.status >= 502) throw new Unreachable("There was no answer.");
  if ([408, 413, 429].includes(response.status)) throw new Error(text);
  if (response.status === 401) throw new Unauthorised(text);
  if (response.status === 400) throw new Error(JSON.parse(text).error);
  throw new Error(`That failed (HTTP ${response.status}). The log may say why.`);
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
