/** @file A chart's axes. */

import { svg } from "./dom.js";

/** The map that takes `from` to `start` and `to` to `end`. */
export const scale = (from, to, start, end) => (value) =>
  start + ((value - from) / (to - from || 1)) * (end - start);

/** Round numbers that enclose a range, in about `count` steps, none finer than `finest`. */
export function ticks(least, most, count, finest = 1) {
  const rough = Math.max(finest, (most - least) / count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.8);
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/** A line across the chart at each level, with its value on the left. */
export function gridLines(levels, y, [left, right], written = String) {
  return levels.map((level) => [
    svg("line.grid", { x1: left, x2: right, y1: y(level), y2: y(level) }),
    svg("text.level", { x: left - 8, y: y(level) }, written(level)),
  ]);
}
