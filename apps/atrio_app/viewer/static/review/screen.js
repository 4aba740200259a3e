/** @file The review of one case: its parts, and the actions that concern more than one of them. */

import { call } from "../api.js";
import { html, replace } from "../dom.js";
import { VIEWS } from "../words.js";
import { Toolbar } from "./commands.js";
import { FunctionPanel } from "./curve.js";
import { Decision } from "./decision.js";
import { toast } from "./dialogs.js";
import { setEndSystole } from "./edits.js";
import { Figures, patientBanner } from "./figures.js";
import { Pane } from "./pane.js";
import { Playhead } from "./playhead.js";
import { Record } from "./record.js";

export class Screen {
  /** The view that keys act on: the one that the mouse was last over. */
  activeView = "4ch";
  outlinesHidden = false;
  zoomedOut = false;

  #panes;
  #parts;
  #open;
  #closing = new AbortController();

  /**
   * @param {{banner: HTMLElement, main: HTMLElement}} page
   * @param {import("./draft.js").Draft} draft
   * @param {import("./ohif.js").Imaging} imaging
   * @param {(caseId: string) => void} open - Closes this screen and opens another.
   */
  constructor({ banner, main }, draft, imaging, open) {
    const { signal } = this.#closing;
    this.draft = draft;
    this.imaging = imaging;
    this.#open = open;
    this.playhead = new Playhead(draft);
    this.decision = new Decision(this);
    this.#panes = Object.fromEntries(
      Object.keys(VIEWS).map((view) => [view, new Pane(view, this)]),
    );
    const panes = Object.values(this.#panes);
    const [toolbar, curve] = [new Toolbar(this, signal), new FunctionPanel(this)];
    const [figures, record] = [new Figures(this), new Record(this)];
    this.#parts = [...panes, toolbar, curve, figures, record, this.decision];

    const { status, deliveries, history } = record;
    const facts = html(
      "div.facts",
      status,
      deliveries,
      figures.result,
      this.decision.warnings,
      figures.details,
      history,
    );
    replace(banner, patientBanner(draft.case.study));
    replace(
      main,
      html(
        "div.work",
        toolbar.element,
        panes.map((pane) => pane.element),
        curve.element,
      ),
      html("aside", facts, this.decision.element),
    );
    draft.addEventListener("change", () => this.#paint(main), { signal });
    draft.addEventListener("problem", ({ detail }) => this.complain(detail.message));
    window.addEventListener("beforeunload", (event) => draft.busy && event.preventDefault(), {
      signal,
    });
    this.#paint(main);
  }

  get imagesShown() {
    return this.#canvases.length > 0 && this.#canvases.every(({ picture }) => picture);
  }

  get dragging() {
    return this.#canvases.some((canvas) => canvas.dragging);
  }

  /** The canvas on which an outline is being drawn, if any. */
  get sketching() {
    return this.#canvases.find((canvas) => canvas.sketch);
  }

  activate(view) {
    if (view === this.activeView) return;
    this.activeView = view;
    this.draft.changed();
  }

  setEndSystole(view, both) {
    const canvas = this.#editableCanvas(view);
    if (canvas) this.draft.save(setEndSystole(view, canvas.frame, both));
  }

  toggleSketch(view) {
    const canvas = this.#editableCanvas(view);
    const starts = canvas && !canvas.sketch;
    this.stopSketch();
    if (starts) [canvas.sketch, this.outlinesHidden] = [[], false];
    this.draft.changed();
  }

  stopSketch() {
    for (const canvas of this.#canvases) canvas.sketch = null;
  }

  toggleZoom() {
    this.zoomedOut = !this.zoomedOut;
    for (const canvas of this.#canvases) canvas.fit();
  }

  async analyse() {
    if (await this.draft.analyse()) this.reopen();
  }

  reopen() {
    this.#open(this.draft.case.id);
  }

  async next() {
    try {
      const { id } = await call("GET", `cases/next?after=${this.draft.case.id}`);
      if (this.#closing.signal.aborted) return;
      if (id && id !== this.draft.case.id) this.#open(id);
      else toast("No other case is waiting for review.");
    } catch (error) {
      this.complain(error.message);
    }
  }

  complain(message) {
    toast(message, "bad");
  }

  close() {
    this.#closing.abort();
    this.playhead.pause();
    for (const part of [...this.#canvases, ...this.#parts]) part.close?.();
  }

  get #canvases() {
    return Object.values(this.#panes).flatMap(({ canvas }) => canvas ?? []);
  }

  #editableCanvas(view) {
    const { canvas } = this.#panes[view];
    this.playhead.pause();
    return this.draft.editable && canvas?.picture ? canvas : null;
  }

  #paint(main) {
    main.ariaBusy = this.draft.busy;
    this.playhead.follow();
    if (!this.draft.editable) this.stopSketch();
    for (const part of this.#parts) part.paint();
  }
}
