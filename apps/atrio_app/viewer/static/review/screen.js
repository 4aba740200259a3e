/** @file The review of one case: a workspace for its kind of images, and the panel beside it. */

import { toast } from "../dialogs.js";
import { html, replace } from "../dom.js";
import { Biplane } from "./biplane/workspace.js";
import { Toolbar } from "./commands.js";
import { patientBanner } from "./figures.js";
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
 * @property {?string} obstacle - What the reviewer must still do, as in "paint the atrium".
 * @property {boolean} allSeen - Whether every frame has been on screen as it is drawn now.
 * @property {() => void} home - Shows the phase that is reported.
 * @property {() => void} paint
 * @property {() => void} close
 */

/**
 * @typedef {object} Panel - What stands beside the images: for signing, or for labelling.
 * @property {import("../dom.js").Child} facts
 * @property {import("../dom.js").Child} footer
 * @property {import("./commands.js").Commands} commands
 * @property {{paint: () => void, close?: () => void}[]} parts - Painted before the panel itself.
 * @property {() => void} paint
 */

export class Screen {
  outlinesHidden = false;
  zoomedOut = false;

  #parts;
  #closing = new AbortController();

  /**
   * @param {import("./visit.js").Visit} visit
   * @param {import("./draft.js").Draft} draft
   */
  constructor(visit, draft) {
    const [{ banner, main }, { signal }] = [visit, this.#closing];
    this.visit = visit;
    this.draft = draft;
    /** @type {Workspace} */
    this.work = draft.case.task === "biplane" ? new Biplane(this) : new Slices(this);
    const panel = (this.panel = new visit.purpose.Panel(this));
    const toolbar = new Toolbar(this, signal);
    this.#parts = [this.work, toolbar, ...panel.parts, panel];

    replace(banner, patientBanner(draft.case.study));
    replace(
      main,
      html("div.work", toolbar.element, this.work.elements),
      html("aside", html("div.facts", panel.facts), html("footer", panel.footer)),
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

  get closed() {
    return this.#closing.signal.aborted;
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

  reopen() {
    this.visit.open(this.draft.case.id);
  }

  close() {
    this.#closing.abort();
    for (const part of [...this.work.stages, ...this.#parts]) part.close?.();
  }
}
