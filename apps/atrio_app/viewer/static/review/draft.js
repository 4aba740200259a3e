/** @file One open case: what the server last said of it, and the edits that change it. */

import { call } from "../api.js";
import { restore, restoreProposal } from "./edits.js";
import { secondsAtWork } from "./stopwatch.js";

/**
 * Sends `change` when anything here changes, and `problem` with an error when a request fails.
 * A subclass says where edits go: its `keep(edit)` resolves to the case with that edit made.
 */
export class Draft extends EventTarget {
  /** Why nothing more can be saved, once the case has changed elsewhere. */
  conflict = null;

  #path;
  #undo = [];
  #redo = [];
  #queue = Promise.resolve();
  #pending = 0;
  #preview = null;
  #openedAt;

  /** @param {string} path - Where the API has the case. */
  constructor(path, opened) {
    super();
    this.#path = path;
    this.startFrom(opened);
  }

  /** The delineation on screen. */
  get drawn() {
    return this.review.delineation;
  }

  get editable() {
    return !this.conflict;
  }

  /** Whether the screen may still differ from what the server holds. */
  get busy() {
    return this.#pending > 0 || this.review !== this.case.review;
  }

  get canUndo() {
    return this.editable && this.#undo.length > 0;
  }

  get canRedo() {
    return this.editable && this.#redo.length > 0;
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /**
   * Shows what a change would give, without saving it. Only the newest one waits its turn.
   * @param {import("./edits.js").Change} change
   */
  preview(change) {
    const waiting = this.#preview;
    this.#preview = change;
    if (waiting) return;
    this.inTurn(async () => {
      const edit = this.#preview?.(this.#saved);
      this.#preview = null;
      // A shape that is refused half-way through a drag is no news; saving it would say why.
      if (edit) this.review = await this.request("POST", "measure", edit).catch(() => this.review);
    });
  }

  /** @param {import("./edits.js").Change} change */
  save(change) {
    this.#preview = null;
    return this.inTurn(() => this.#saveStep(change));
  }

  backToProposal() {
    return this.save(restoreProposal(this.case.proposal));
  }

  /**
   * Asks the model about another series, and saves what `use` makes of its answer.
   * @param {"trace" | "segment"} route
   * @param {object} body
   * @param {(answer: object) => import("./edits.js").Change} use
   */
  saveFromModel(route, body, use) {
    return this.inTurn(async () => this.#saveStep(use(await this.request("POST", route, body))));
  }

  undo() {
    return this.#step(this.#undo, this.#redo);
  }

  redo() {
    return this.#step(this.#redo, this.#undo);
  }

  /** Seconds of work since the case was opened or last decided. */
  get duration() {
    return Math.round((secondsAtWork() - this.#openedAt) * 10) / 10;
  }

  request(method, path, body) {
    return call(method, `${this.#path}/${path}`, body);
  }

  /** Begins afresh, with nothing to undo. */
  startFrom(answer) {
    this.#adopt(answer);
    this.#undo.length = this.#redo.length = 0;
    this.#openedAt = secondsAtWork();
  }

  get #saved() {
    return this.case.review.delineation;
  }

  #adopt(answer) {
    this.case = answer;
    this.review = answer.review;
  }

  async #put(change) {
    this.#adopt(await this.keep(change(this.#saved)));
  }

  async #saveStep(change) {
    const before = this.#saved;
    await this.#put(change);
    this.#undo.push(before);
    this.#redo.length = 0;
  }

  #step(from, to) {
    return this.inTurn(async () => {
      if (!from.length) return;
      const before = this.#saved;
      await this.#put(restore(from.at(-1)));
      from.pop();
      to.push(before);
    });
  }

  /** Requests go one at a time, so each starts from the revision that the last one answered. */
  inTurn(request) {
    this.#pending += 1;
    this.changed();
    this.#queue = this.#queue
      .then(request)
      .catch((error) => {
        this.review = this.case.review;
        if (error.status === 409) this.conflict = error.message;
        else this.dispatchEvent(new CustomEvent("problem", { detail: error }));
      })
      .finally(() => {
        this.#pending -= 1;
        this.changed();
      });
    return this.#queue;
  }
}
