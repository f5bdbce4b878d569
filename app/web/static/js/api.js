// Talking to the server: plain requests, and a socket that reconnects by itself.

const PING_EVERY = 10_000;
const PING_AFTER_SENDING = 1_500;
const ANSWER_WITHIN = 6_000;
const LONGEST_RETRY = 2_000;
const GIVE_UP_AFTER = 10_000;

/** The patience for a request that waits in a worker's queue. The server gives a worker as long. */
export const WORKERS_PATIENCE = 600_000;

/**
 * The server's answer, or an Error with a message to show and, if it was refused, a `reason`.
 * It gives up after `patience` milliseconds, or when `signal` aborts.
 */
export async function request(path, { body, signal, patience = GIVE_UP_AFTER } = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const attempt = new AbortController();
  const giveUp = () => attempt.abort();
  const timer = setTimeout(giveUp, patience);
  signal?.addEventListener("abort", giveUp);
  const response = await fetch(`api/${path}`, { ...post, signal: attempt.signal }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  clearTimeout(timer);
  if (!response || attempt.signal.aborted) throw new Error("The server cannot be reached. Check the connection and try again.");
  if (response.ok && answer) return answer;
  throw Object.assign(new Error(answer?.message ?? "Something went wrong. Please try again."), { reason: answer?.reason });
}

/** A seat's WebSocket. */
export class Connection {
  #socket;
  #timer;
  #failures = 0;
  #waiting = false;
  #closing = new AbortController();

  constructor(credentials, { onMessage, onDrop }) {
    Object.assign(this, { credentials, onMessage, onDrop });
    // A phone that wakes up may hold a socket that died while it slept.
    const wake = () => !document.hidden && (this.#socket ? this.#ping() : this.#open());
    document.addEventListener("visibilitychange", wake, { signal: this.#closing.signal });
    addEventListener("online", wake, { signal: this.#closing.signal });
    this.#open();
  }

  /** Whether the message left. Nothing is queued: the position may have changed by then. */
  send(message) {
    const open = this.#socket?.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(message));
    // A socket can die without closing, so silence after a message is soon looked into.
    if (open && !this.#waiting) this.#after(PING_AFTER_SENDING, () => this.#ping());
    this.#waiting = true;
    return open;
  }

  close() {
    this.#closing.abort();
    this.#closeSocket();
  }

  #open() {
    const { code, token } = this.credentials;
    const socket = new WebSocket(new URL("api/socket", location.href).href.replace(/^http/, "ws"));
    socket.onopen = () => this.send({ type: "hello", code, token });
    socket.onclose = () => this.#retry();
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.type === "welcome") this.#failures = 0;
      this.#waiting = false;
      this.#after(PING_EVERY, () => this.#ping());
      this.onMessage(message);
    };
    this.#socket = socket;
    this.#waiting = true;
    this.#after(ANSWER_WITHIN, () => this.#retry());
  }

  #ping() {
    this.send({ type: "ping" });
    this.#after(ANSWER_WITHIN, () => this.#retry());
  }

  #retry() {
    this.#closeSocket();
    this.onDrop();
    // The jitter keeps a whole class from returning in the same instant.
    const pause = Math.min(250 * 2 ** this.#failures++, LONGEST_RETRY) * (0.5 + Math.random() / 2);
    this.#after(pause, () => this.#open());
  }

  #closeSocket() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = undefined;
  }

  #after(milliseconds, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, milliseconds);
  }
}
