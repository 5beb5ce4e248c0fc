import { request, Unauthorised } from "/shared/api.js";

// A paused container accepts a connection and then says nothing.
const PATIENCE_MS = 20_000;

/** The controller. One that has restarted has a new token, and perhaps a new world. */
export class Cluster {
  #session = null;

  async look() {
    const view = await this.call("view", {}, AbortSignal.timeout(PATIENCE_MS));
    return { setup: this.#session.setup, view };
  }

  call(name, body = {}, signal = undefined) {
    return this.#withToken((token) => request(`/api/${name}`, { token, body, signal }), signal);
  }

  /** A link cannot carry the token, so the file is fetched whole. */
  trace(run) {
    return this.#withToken((token) => request(`/api/trace/${run}`, { token, raw: true }));
  }

  async #withToken(call, signal = undefined) {
    const send = () => call(this.#session.token);
    try {
      if (this.#session) return await send();
    } catch (error) {
      if (!(error instanceof Unauthorised)) throw error;
    }
    const { token } = await request("/session", { signal });
    this.#session = { token, setup: await request("/api/setup", { token, body: {}, signal }) };
    return send();
  }
}
