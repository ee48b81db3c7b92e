// The charts under the picture. The server defines each; this only fits it to its card.

import { download, graphPath, json } from "../api.js";
import { configOf } from "../clustering.js";
import { $, el } from "../dom.js";
import { watched } from "../progress.js";
import { expressionInterpreter } from "../vendor/vega-interpreter/vega-interpreter.js";

const SETTLE_MS = 150;
const PADDING = { top: 6, right: 2, bottom: 2, left: 0 };
const withoutEps = ({ distance, parameters }) => ({ ...distance, minPts: parameters.minPts });
const CHARTS = {
  kDistance: { of: "dbscan", title: "k-distance curve", config: withoutEps, epsAxis: "y" },
  epsSweep: { of: "dbscan", title: "eps sweep", config: withoutEps, epsAxis: "x" },
  condensedTree: { of: "hdbscan", title: "Condensed tree", config: configOf },
};

let charts = [];

/** Show the charts of a call. `onEps` hears a value that is picked from one. */
export function showCharts(graph, call, onEps) {
  const names = Object.keys(CHARTS).filter((name) => CHARTS[name].of === call.algorithm);
  if (`${names}` !== `${charts.map(({ name }) => name)}`) {
    clearCharts();
    charts = names.map((name) => new Chart(name, graph, onEps));
    $("#charts").append(...charts.map(({ figure }) => figure));
  }
  for (const chart of charts) chart.show(call);
}

export function clearCharts() {
  for (const chart of charts.splice(0)) chart.close();
}

class Chart {
  constructor(name, graph, onEps) {
    Object.assign(this, { name, graph, onEps }, CHARTS[name]);
    this.path = `${graphPath(graph)}/plot/${name}`;
    this.caption = el("p", { className: "hint" }, "Working…");
    this.body = el("div", this.epsAxis && { className: "picks", title: "Click to choose eps" });
    if (this.epsAxis) this.body.onclick = (event) => this.pick(event);
    const save = (format) => {
      const label = `Download the ${this.title} as ${format.toUpperCase()}`;
      const properties = {
        className: "quiet",
        "aria-label": label,
        onclick: () => this.save(format),
      };
      return el("button", properties, format.toUpperCase());
    };
    const parts = [el("h2", {}, this.title), save("svg"), save("png"), this.caption, this.body];
    this.figure = el("figure", { className: "card", id: name }, ...parts);
    this.resizing = new ResizeObserver(() => this.draw());
    this.resizing.observe(this.body);
  }

  /** Move the line at once. Ask for the chart again only if its config has changed and settled. */
  show(call) {
    this.eps = call.parameters.eps;
    if (this.epsAxis) this.view?.signal("eps", this.eps).runAsync();
    const body = this.config(call);
    if (JSON.stringify(body) === JSON.stringify(this.asked)) return;
    this.stop();
    [this.asked, this.figure.ariaBusy] = [body, true];
    this.timer = setTimeout(() => this.load(body), this.spec ? SETTLE_MS : 0);
  }

  async load(body) {
    const controller = (this.controller = new AbortController());
    const work = (signal) => json(`${this.path}?format=vega-lite`, { body, signal });
    try {
      this.spec = await watched(this.title, this.graph, work, controller);
      this.caption.textContent = this.spec.title.subtitle.join(" ");
    } catch (error) {
      if (controller !== this.controller) return;
      [this.spec, this.asked, this.caption.textContent] = [null, null, error.message];
    }
    await this.draw();
    this.figure.ariaBusy = controller !== this.controller;
  }

  async draw() {
    this.view?.finalize();
    this.view = null;
    if (!this.spec) return this.body.replaceChildren();
    const fitted = {
      ...this.spec,
      title: undefined,
      width: this.body.clientWidth,
      height: this.body.clientHeight,
      padding: PADDING,
      autosize: { type: "fit", contains: "padding" },
      config: { ...this.spec.config, font: getComputedStyle(this.body).fontFamily },
    };
    const flow = vega.parse(vegaLite.compile(fitted).spec, null, { ast: true });
    const options = { expr: expressionInterpreter, renderer: "canvas", container: this.body };
    const view = (this.view = new vega.View(flow, options));
    if (this.epsAxis) view.signal("eps", this.eps);
    await view.runAsync();
  }

  pick(event) {
    if (!this.view) return;
    const [[x, y], [left, top]] = [d3.pointer(event, this.body), this.view.origin()];
    const along = { x: x - left - PADDING.left, y: y - top - PADDING.top }[this.epsAxis];
    const eps = this.view.scale(this.epsAxis).invert(along);
    if (eps > 0) this.onEps(+eps.toPrecision(3));
  }

  save(format) {
    const [name, path] = [`${this.graph}-${this.name}.${format}`, `${this.path}?format=${format}`];
    watched("Drawing", this.graph, (signal) =>
      download(name, path, { body: this.asked ?? {}, signal }),
    ).catch((error) => (this.caption.textContent = error.message));
  }

  stop() {
    clearTimeout(this.timer);
    this.controller?.abort();
    this.controller = null;
  }

  close() {
    this.stop();
    this.resizing.disconnect();
    this.view?.finalize();
    this.figure.remove();
  }
}
