/** @file The review of one case: a workspace for its kind of images, and the panel beside it. */

import { call } from "../api.js";
import { toast } from "../dialogs.js";
import { html, replace } from "../dom.js";
import { Biplane } from "./biplane/workspace.js";
import { Toolbar } from "./commands.js";
import { Decision } from "./decision.js";
import { Figures, patientBanner } from "./figures.js";
import { Record } from "./record.js";
import { Slices } from "./scan/workspace.js";

/**
 * @typedef {object} Workspace - What differs between outlining two views and painting a scan.
 * @property {HTMLElement[]} elements
 * @property {import("./stage.js").Stage[]} stages
 * @property {import("./commands.js").Commands} commands
 * @property {Record<string, string>} mouse - What each gesture does.
 * @property {import("./commands.js").Button[][]} buttons - For moving about, then for editing.
 * @property {(figures: object) => import("../dom.js").Child} result - The panel's headline.
 * @property {(measurement: object) => import("../dom.js").Child} details
 * @property {?string} obstacle - What the reviewer must do before signing.
 * @property {boolean} allSeen - Whether every frame has been on screen as it is drawn now.
 * @property {() => void} home - Shows the phase that is reported.
 * @property {() => void} paint
 * @property {() => void} close
 */

export class Screen {
  outlinesHidden = false;
  zoomedOut = false;

  #parts;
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
    this.open = open;
    /** @type {Workspace} */
    this.work = draft.case.task === "biplane" ? new Biplane(this) : new Slices(this);
    this.decision = new Decision(this);
    const toolbar = new Toolbar(this, signal);
    const [figures, record] = [new Figures(this), new Record(this)];
    this.#parts = [this.work, toolbar, figures, record, this.decision];

    const facts = [
      [record.status, record.deliveries],
      [figures.result, this.decision.warnings, figures.details],
      [record.siblings, record.history],
    ];
    replace(banner, patientBanner(draft.case.study));
    replace(
      main,
      html("div.work", toolbar.element, this.work.elements),
      html("aside", html("div.facts", facts), this.decision.element),
    );
    const paint = () => {
      main.ariaBusy = draft.busy;
      for (const part of this.#parts) part.paint();
    };
    const warnIfUnsaved = (event) => draft.busy && event.preventDefault();
    draft.addEventListener("change", paint, { signal });
    draft.addEventListener("problem", ({ detail }) => toast(detail.message, "bad"));
    window.addEventListener("beforeunload", warnIfUnsaved, { signal });
    paint();
  }

  get imagesShown() {
    const { stages } = this.work;
    return stages.length > 0 && stages.every(({ picture }) => picture);
  }

  get dragging() {
    return this.work.stages.some((stage) => stage.dragging);
  }

  toggleZoom() {
    this.zoomedOut = !this.zoomedOut;
    for (const stage of this.work.stages) stage.fit();
  }

  async analyse() {
    if (await this.draft.analyse()) this.reopen();
  }

  reopen() {
    this.open(this.draft.case.id);
  }

  async next() {
    try {
      const { id } = await call("GET", `cases/next?after=${this.draft.case.id}`);
      if (this.#closing.signal.aborted) return;
      if (id && id !== this.draft.case.id) this.open(id);
      else toast("No other case is waiting for review.");
    } catch (error) {
      toast(error.message, "bad");
    }
  }

  close() {
    this.#closing.abort();
    for (const part of [...this.work.stages, ...this.#parts]) part.close?.();
  }
}
