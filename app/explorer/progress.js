// The progress of slow work, and its cancel button. Hanging up stops the server's task.

import { json } from "./api.js";
import { $ } from "./dom.js";

const POLL_MS = 400;
const jobs = new Set();

/** What `work(signal)` gives, with its progress shown if it takes a while. */
export async function watched(title, graph, work, controller = new AbortController()) {
  const job = { title, graph, controller, timer: setInterval(() => poll(job), POLL_MS) };
  jobs.add(job);
  try {
    return await work(controller.signal);
  } finally {
    clearInterval(job.timer);
    jobs.delete(job);
    if (!jobs.size) $("#progress").hidden = true;
  }
}

async function poll(job) {
  const isFirst = () => jobs.values().next().value === job;
  if (job.polling || !isFirst() || $("dialog[open]")) return;
  job.polling = true;
  const { tasks = [] } = await json("v1/tasks?limit=20").catch(() => ({}));
  job.polling = false;
  if (!isFirst()) return;
  const task = tasks.findLast(({ graph, finished_at }) => graph === job.graph && !finished_at);
  $("#progress-text").textContent = task ? `${job.title}: ${task.phase}` : job.title;
  if (task?.progress) $("#progress-bar").value = task.progress;
  else $("#progress-bar").removeAttribute("value");
  $("#progress").hidden = false;
}

$("#cancel").onclick = () => {
  for (const job of jobs) job.controller.abort(new DOMException("Cancelled.", "AbortError"));
};
