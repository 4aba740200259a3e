/** @file The rounds as three small charts. The table beneath has the same figures. */

import { gridLines, scale, ticks } from "../axes.js";
import { html, svg } from "../dom.js";
import { figure, percent } from "../words.js";

const [WIDTH, HEIGHT] = [400, 132];
const MARGIN = { left: 46, right: 10, top: 10, bottom: 22 };
const MOST_ROUNDS = 12;
const APART = 6;

const both =
  (values) =>
  ({ comparison }) => ({
    active: values(comparison.active),
    candidate: values(comparison.candidate),
  });

/** `points` gives a round's points by series, each a value and then the ends of its whisker. */
const CHARTS = [
  {
    name: "Dice on the hold-out",
    finest: 0.01,
    written: (level) => figure(level, 2),
    points: both(({ dice }) => [dice]),
  },
  {
    name: "Volume error, with 95% limits",
    finest: 0.01,
    written: (level) => percent(level, 0, "exceptZero"),
    include: [0],
    points: both((marks) => [marks.volume_bias, ...(marks.volume_limits ?? [])]),
  },
  {
    name: "Median correction time",
    finest: 1,
    written: (level) => `${level} s`,
    include: [0],
    points: ({ correction_s: seconds }) => ({ active: [seconds] }),
  },
];

export function trends(rounds) {
  const compared = rounds.filter(({ comparison }) => comparison).slice(-MOST_ROUNDS);
  if (!compared.length) return null;
  return html(
    "div.trends",
    CHARTS.map((chart) => html("figure", html("figcaption", chart.name), plot(chart, compared))),
    html(
      "p.legend",
      html("span.active", "Model in use at the time"),
      html("span.candidate", "Candidate"),
    ),
  );
}

function plot({ name, finest, written, include = [], points }, rounds) {
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    role: "img",
    "aria-label": `${name}, by round`,
  };
  const known = (round) => Object.entries(points(round)).filter(([, [value]]) => value !== null);
  const values = rounds.flatMap(known).flatMap(([, point]) => point);
  if (!values.length) {
    return svg("svg.chart", attributes, svg("text.time", { x: "50%", y: "50%" }, "None recorded"));
  }
  const levels = ticks(Math.min(...values, ...include), Math.max(...values, ...include), 3, finest);
  const x = scale(-0.5, rounds.length - 0.5, MARGIN.left, WIDTH - MARGIN.right);
  const y = scale(levels[0], levels.at(-1), HEIGHT - MARGIN.bottom, MARGIN.top);
  const column = (round, index) => [
    known(round).map(([series, [value, low, high]], place, { length }) => {
      const cx = x(index) + APART * (2 * place + 1 - length);
      return svg(
        `g.${series}`,
        low !== undefined && svg("line", { x1: cx, x2: cx, y1: y(low), y2: y(high) }),
        svg("circle", { cx, cy: y(value), r: 4 }),
      );
    }),
    svg("text.time", { x: x(index), y: HEIGHT - 4 }, rounds.length < 6 && "Round ", round.number),
  ];
  const lines = gridLines(levels, y, [MARGIN.left, WIDTH - MARGIN.right], written);
  return svg("svg.chart", attributes, lines, rounds.map(column));
}
