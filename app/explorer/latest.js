// Work of which only the newest counts. Starting it again stops the last, and drops its answer.

import { watched } from "./progress.js";

export class Latest {
  #controller = null;

  /** With a `title`, slow work shows its progress and can be cancelled. */
  constructor(title) {
    this.title = title;
  }

  get isRunning() {
    return this.#controller !== null;
  }

  /** Give what `work(signal)` returns to `onAnswer`, or its error to `onFailure`. */
  async start(graph, work, onAnswer, onFailure = () => {}) {
    this.stop();
    const controller = (this.#controller = new AbortController());
    const working = this.title
      ? watched(this.title, graph, work, controller)
      : work(controller.signal);
    const [outcome] = await Promise.allSettled([working]);
    if (this.#controller !== controller) return;
    this.#controller = null;
    if (outcome.status === "fulfilled") return onAnswer(outcome.value);
    return onFailure(controller.signal.aborted ? controller.signal.reason : outcome.reason);
  }

  stop() {
    this.#controller?.abort();
    this.#controller = null;
  }
}
