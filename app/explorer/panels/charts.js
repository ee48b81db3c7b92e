// The charts under the picture. The server defines each; this only fits it to its card.

import { download, graphPath, json } from "../api.js";
import { configOf, isSame, withParameters } from "../calls.js";
import { $, el } from "../dom.js";
import { Latest } from "../latest.js";
import { watched } from "../progress.js";
import { current, update } from "../state.js";
import { expressionInterpreter } from "../vendor/vega-interpreter/vega-interpreter.js";

const SETTLE_MS = 150;
/** A click this many pixels from the knee, or from its height, takes the knee itself. */
const [NEAR_DOT, NEAR_HEIGHT] = [14, 2];
const PADDING = { top: 6, right: 2, bottom: 2, left: 0 };
const withoutEps = ({ distance, parameters }) => ({ ...distance, minPts: parameters.minPts });
const CHARTS = {
  kDistance: { of: "dbscan", title: "k-distance curve", config: withoutEps, epsAxis: "y" },
  epsSweep: { of: "dbscan", title: "eps sweep", config: withoutEps, epsAxis: "x" },
  condensedTree: { of: "hdbscan", title: "Condensed tree", config: configOf },
};

let charts = [];

export function showCharts({ graph, call, exact }) {
  const names = Object.keys(CHARTS).filter((name) => CHARTS[name].of === call.algorithm);
  if (`${names}` !== `${charts.map(({ name }) => name)}`) {
    clearCharts();
    charts = names.map((name) => new Chart(name, graph.name));
    $("#charts").append(...charts.map(({ figure }) => figure));
  }
  for (const chart of charts) chart.show(exact);
}

export function clearCharts() {
  for (const chart of charts.splice(0)) chart.close();
}

class Chart {
  constructor(name, graph) {
    Object.assign(this, { name, graph }, CHARTS[name]);
    this.loading = new Latest(this.title);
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
    if (isSame(body, this.asked)) return;
    this.stop();
    [this.asked, this.figure.ariaBusy] = [body, true];
    this.timer = setTimeout(() => this.load(), this.spec ? SETTLE_MS : 0);
  }

  load() {
    const work = (signal) => json(`${this.path}?format=vega-lite`, { body: this.asked, signal });
    const finish = async (spec, ...caption) => {
      this.spec = spec;
      this.caption.replaceChildren(...caption);
      const asked = this.asked;
      await this.draw();
      if (asked === this.asked) this.figure.ariaBusy = false;
    };
    const retry = el("button", { className: "quiet", onclick: () => this.load() }, "Try again");
    this.figure.ariaBusy = true;
    this.loading.start(
      this.graph,
      work,
      (spec) => finish(spec, spec.title.subtitle.join(" ")),
      (error) => finish(null, error.message, retry),
    );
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
    const at = { x: x - left - PADDING.left, y: y - top - PADDING.top };
    const scale = (axis) => this.view.scale(axis);
    let eps = +scale(this.epsAxis).invert(at[this.epsAxis]).toPrecision(3);
    const knee = this.spec.usermeta?.knee;
    if (knee) {
      const [across, up] = [scale("x")(knee.rank) - at.x, scale("y")(knee.eps) - at.y];
      if (Math.hypot(across, up) < NEAR_DOT || Math.abs(up) < NEAR_HEIGHT) eps = knee.eps;
    }
    // A chart of an older distance is in other units.
    const { call } = current();
    const { minPts, ...distance } = this.asked;
    if (!(eps > 0) || this.figure.ariaBusy === "true" || !isSame(distance, call.distance)) return;
    update({ call: withParameters(call, { eps, minPts: call.parameters.minPts ?? minPts }) });
  }

  save(format) {
    const [name, path] = [`${this.graph}-${this.name}.${format}`, `${this.path}?format=${format}`];
    watched("Drawing", this.graph, (signal) =>
      download(name, path, { body: this.asked, signal }),
    ).catch((error) => (this.caption.textContent = error.message));
  }

  stop() {
    clearTimeout(this.timer);
    this.loading.stop();
  }

  close() {
    this.stop();
    this.resizing.disconnect();
    this.view?.finalize();
    this.figure.remove();
  }
}
