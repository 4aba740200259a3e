/** @file One view: its series, its image, its frames and its own tools. */

import { html, painter, replace } from "../dom.js";
import { VIEWS, figure } from "../words.js";
import { Canvas } from "./canvas.js";
import { esIndex } from "./edits.js";
import { HINGES } from "./overlay.js";

export class Pane {
  /** @type {?Canvas} */
  canvas = null;

  #view;
  #screen;
  #holder = html("div.holder");
  #paintTools;
  #paintCorners;
  #paintFrames;

  /** @param {import("./screen.js").Screen} screen */
  constructor(view, screen) {
    this.#view = view;
    this.#screen = screen;
    const [tools, corners] = [html("div.tools"), html("div.corners")];
    const scrub = (event) => event.buttons === 1 && this.#scrub(event);
    const frames = html("div.frames", { onpointerdown: scrub, onpointermove: scrub });
    this.#paintTools = painter(tools, (data) => this.#tools(data));
    this.#paintCorners = painter(corners, cornerTexts);
    this.#paintFrames = painter(frames, (cells) => cells.map((cell) => html(`span.${cell}`)));
    const activate = () => screen.activate(view);
    this.element = html(
      "section.pane",
      {
        "data-view": view,
        "aria-label": VIEWS[view],
        onpointermove: activate,
        onfocusin: activate,
      },
      tools,
      html("div.stage", this.#holder, corners),
      frames,
    );
  }

  paint() {
    const { draft, playhead, activeView } = this.#screen;
    const view = this.#view;
    const tracing = draft.tracings[view];
    if (this.canvas?.cine.key !== tracing?.cine.key) {
      this.canvas?.close();
      replace(this.#holder);
      this.canvas = tracing && new Canvas(view, this.#screen, this.#holder);
    }
    this.canvas?.paint();

    const index = this.canvas?.picture?.index;
    const es = tracing && esIndex(tracing);
    const frames = tracing?.cine.frames ?? [];
    const atEs = tracing !== undefined && index === es;
    this.element.classList.toggle("active", view === activeView);
    this.element.classList.toggle(
      "doubt",
      draft.review.warnings.some((w) => w.view === view),
    );
    this.#paintTools({
      chosen: tracing?.cine.key,
      editable: draft.editable,
      ready: index !== undefined && !playhead.playing,
      sketching: Boolean(this.canvas?.sketch),
      atEs: atEs && !playhead.playing,
    });
    this.#paintCorners({
      index,
      count: frames.length,
      timeMs: frames[index]?.trigger_time_ms,
      atEs,
      measured: atEs && draft.review.measurement.views[view],
      prompt: this.#prompt(tracing),
    });
    this.#paintFrames(
      frames.map((_, i) =>
        [playhead.hasSeen(view, i) && "seen", i === es && "es", i === index && "now"]
          .filter(Boolean)
          .join("."),
      ),
    );
  }

  #prompt(tracing) {
    const { canvas } = this;
    const [first, last] = HINGES[this.#view];
    if (!tracing) return `Choose the ${VIEWS[this.#view].toLowerCase()} series above.`;
    if (canvas.failed) return "Images could not be fetched from the archive. Reload to try again.";
    if (!canvas.picture) return "Fetching the images…";
    if (canvas.sketch?.length === 0) return `Click the ${first} hinge.`;
    if (canvas.sketch) return `Click round the roof, and double-click the ${last} hinge.`;
    if (tracing.outlines[tracing.end_systole]) return null;
    return "Find end-systole and press E, then D to draw the atrium.";
  }

  #tools({ chosen, editable, ready, sketching, atEs }) {
    const [view, screen] = [this.#view, this.#screen];
    const onchange = ({ target }) => {
      const cineKey = target.value;
      target.value = chosen ?? ""; // until the server has the new one
      target.blur();
      screen.draft.swap(view, cineKey);
    };
    return [
      html("h2", VIEWS[view]),
      html(
        "select",
        { "aria-label": `${VIEWS[view]} series`, disabled: !editable, onchange },
        !chosen && html("option", { value: "" }, "Choose a series…"),
        seriesOptions(screen.draft.case, view, chosen),
      ),
      html(
        "button",
        {
          title: "Make this frame end-systole in this view only (Shift+E)",
          disabled: !editable || !ready || atEs,
          onclick: () => screen.setEndSystole(view, false),
        },
        "ES here",
      ),
      html(
        "button",
        {
          title: "Draw this frame's outline from scratch (D)",
          "aria-pressed": String(sketching),
          disabled: !editable || !ready,
          onclick: () => screen.toggleSketch(view),
        },
        "Draw",
      ),
    ];
  }

  #scrub({ currentTarget: strip, clientX, pointerId }) {
    strip.setPointerCapture(pointerId);
    const { left, width } = strip.getBoundingClientRect();
    const index = Math.floor(((clientX - left) / width) * strip.children.length);
    if (strip.children[index]) this.#screen.playhead.go(this.#view, index);
  }
}

/** The cines that the model takes for this view come first. */
function seriesOptions({ cines, proposal }, view, chosen) {
  const likely = [
    proposal?.delineation.tracings[view]?.cine.key,
    ...(proposal?.alternatives[view] ?? []),
  ];
  const option = (cine) => {
    const siblings = cines.filter((c) => c.series_instance_uid === cine.series_instance_uid);
    const plane = siblings.length > 1 && `plane ${siblings.indexOf(cine) + 1}`;
    const number = cine.series_number !== null && `Series ${cine.series_number}`;
    const label = [number, plane, cine.description].filter(Boolean).join(" · ") || "Unnamed series";
    return html("option", { value: cine.key, selected: cine.key === chosen }, label);
  };
  const group = (label, members) =>
    members.length > 0 && html("optgroup", { label }, members.map(option));
  return [
    group(
      "Suggested",
      cines.filter(({ key }) => likely.includes(key)),
    ),
    group(
      "Other cines",
      cines.filter(({ key }) => !likely.includes(key)),
    ),
  ];
}

function cornerTexts({ index, count, timeMs, atEs, measured, prompt }) {
  return [
    atEs && html("span.phase", "End-systole"),
    index !== undefined &&
      html(
        "span.frame",
        `Frame ${index + 1}/${count}`,
        timeMs !== null && ` · ${figure(timeMs, 0)} ms`,
      ),
    measured &&
      html("span.size", `${figure(measured.area_cm2)} cm² · ${figure(measured.length_cm, 2)} cm`),
    prompt && html("p.prompt", prompt),
  ];
}
