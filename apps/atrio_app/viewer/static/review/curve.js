/** @file Atrial function: the volume curve, which jumps to the frame clicked, and its figures. */

import { html, painter, svg } from "../dom.js";
import { figure } from "../words.js";
import { frameKey } from "./edits.js";

const MARGIN = { left: 36, right: 14, top: 14, bottom: 20 };

export class FunctionPanel {
  #screen;
  #chart = svg("svg.chart", { role: "img", "aria-label": "Volume curve" });
  #paintChart = painter(this.#chart, (data) => (data ? this.#shapes(data) : noCurve()));
  #paintFigures;
  #xs = [];
  #size = null;
  #observer;

  /** @param {import("./screen.js").Screen} screen */
  constructor(screen) {
    this.#screen = screen;
    const figures = html("div.figures");
    this.#paintFigures = painter(figures, functionTable);
    const scrub = (event) => event.buttons === 1 && this.#scrub(event);
    const plot = html("div.plot", { onpointerdown: scrub, onpointermove: scrub }, this.#chart);
    this.element = html("section.function", plot, figures);
    this.#observer = new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      this.paint();
    });
    this.#observer.observe(plot);
  }

  paint() {
    const { draft, playhead } = this.#screen;
    const measured = draft.review.measurement.function;
    this.#paintFigures(measured && { ...measured, curve: null });
    if (!this.#size) return;
    if (!measured) return this.#paintChart(null);
    const { curve } = measured;
    const { cine, end_systole: endSystole } = draft.tracings["4ch"];
    const placeOf = (key) => curve.findIndex((point) => point.frames["4ch"] === key);
    const [es, now] = [endSystole, frameKey(cine.frames[playhead.wanted["4ch"]])].map(placeOf);
    this.#paintChart({ curve, es, now, size: this.#size });
  }

  close() {
    this.#observer.disconnect();
  }

  #shapes({ curve, es, now, size: { width, height } }) {
    const timed = curve.every((point) => point.time_ms !== null);
    const times = curve.map((point, index) => (timed ? point.time_ms : index + 1));
    const volumes = curve.map((point) => point.volume_ml);
    const levels = ticks(Math.min(...volumes), Math.max(...volumes), 3);
    const x = scale(times[0], times.at(-1), MARGIN.left, width - MARGIN.right);
    const y = scale(levels[0], levels.at(-1), height - MARGIN.bottom, MARGIN.top);
    this.#xs = times.map(x);

    const at = (index) => ({ cx: x(times[index]), cy: y(volumes[index]) });
    const path = times.map((time, index) => `${x(time)},${y(volumes[index])}`).join(" ");
    const floor = y(levels[0]);
    const marks = ticks(times[0], times.at(-1), 6).filter(
      (t) => t >= times[0] && t <= times.at(-1),
    );
    return [
      levels.map((level) => [
        svg("line.grid", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(level), y2: y(level) }),
        svg("text.level", { x: MARGIN.left - 8, y: y(level) }, level),
      ]),
      marks.map((time) => svg("text.time", { x: x(time), y: height - 4 }, time, timed && " ms")),
      svg("polygon.under", {
        points: `${this.#xs[0]},${floor} ${path} ${this.#xs.at(-1)},${floor}`,
      }),
      svg("polyline.volume", { points: path }),
      now >= 0 && svg("line.now", { x1: at(now).cx, x2: at(now).cx, y1: MARGIN.top, y2: floor }),
      curve.map((_, i) =>
        svg(`circle.${i === es ? "es" : ""}`, { ...at(i), r: i === es ? 4.5 : 2 }),
      ),
      now >= 0 && svg("circle.now", { ...at(now), r: 7 }),
      svg(
        "text.title",
        { x: MARGIN.left + 6, y: MARGIN.top + 14 },
        now >= 0 ? `Volume ${figure(volumes[now])} mL` : "Volume, mL",
      ),
    ];
  }

  #scrub({ currentTarget: plot, clientX, pointerId }) {
    const { draft, playhead } = this.#screen;
    const curve = draft.review.measurement.function?.curve;
    if (!curve) return;
    plot.setPointerCapture(pointerId);
    const gaps = this.#xs.map((x) => Math.abs(plot.getBoundingClientRect().left + x - clientX));
    const { frames } = curve[gaps.indexOf(Math.min(...gaps))];
    const place = ([view, key]) => [
      view,
      draft.tracings[view].cine.frames.map(frameKey).indexOf(key),
    ];
    playhead.jump(Object.fromEntries(Object.entries(frames).map(place)));
  }
}

function noCurve() {
  const middle = { x: "50%", y: "50%", "text-anchor": "middle" };
  return svg("text", middle, "The volume curve needs an outline on every frame.");
}

const scale = (from, to, start, end) => (value) =>
  start + ((value - from) / (to - from || 1)) * (end - start);

/** Round numbers that enclose a range, in about `count` steps. */
function ticks(least, most, count) {
  const rough = Math.max(1, (most - least) / count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.8);
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

function functionTable(measured) {
  const row = (title, cells) =>
    html(
      "tr",
      html("th", title),
      Object.entries(cells).map(([name, field]) =>
        html(
          "td",
          html("small", name),
          field && html("b", { "data-figure": field }, figure(measured?.[field])),
        ),
      ),
    );
  return html(
    "table",
    row("Volume, mL", { minimum: "lav_min_ml", "pre-contraction": "lav_pre_a_ml" }),
    row("Emptying, %", {
      total: "total_emptying_percent",
      passive: "passive_emptying_percent",
      active: "active_emptying_percent",
    }),
    row("Strain, %", {
      reservoir: "reservoir_strain_percent",
      conduit: "conduit_strain_percent",
      booster: "booster_strain_percent",
    }),
  );
}
