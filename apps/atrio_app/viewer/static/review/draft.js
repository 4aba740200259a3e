/** @file One open case: what the server last said of it, and every request that changes it. */

import { call } from "../api.js";
import { restore, restoreProposal } from "./edits.js";

/** Sends `change` when anything here changes, and `problem` with an error when a request fails. */
export class Draft extends EventTarget {
  /** Why nothing more can be saved, once the case has changed elsewhere. */
  conflict = null;

  #unlocked = false;
  #undo = [];
  #redo = [];
  #queue = Promise.resolve();
  #pending = 0;
  #preview = null;
  #openedAt = performance.now();

  constructor(opened) {
    super();
    this.#adopt(opened);
  }

  /** The delineation on screen. */
  get drawn() {
    return this.review.delineation;
  }

  /** Whether it has been signed before, so that signing again is an amendment. */
  get decided() {
    return this.case.signature !== null;
  }

  /** A signed case stays locked until the reviewer asks to amend it. */
  get editable() {
    return !this.conflict && (!this.decided || this.#unlocked || this.case.draft);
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
    this.#inTurn(async () => {
      const edit = this.#preview?.(this.#saved);
      this.#preview = null;
      // A shape that is refused half-way through a drag is no news; saving it would say why.
      if (edit) this.review = await this.#call("POST", "measure", edit).catch(() => this.review);
    });
  }

  /** @param {import("./edits.js").Change} change */
  save(change) {
    this.#preview = null;
    return this.#inTurn(() => this.#saveStep(change));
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
    return this.#inTurn(async () => this.#saveStep(use(await this.#call("POST", route, body))));
  }

  undo() {
    return this.#step(this.#undo, this.#redo);
  }

  redo() {
    return this.#step(this.#redo, this.#undo);
  }

  unlock() {
    this.#unlocked = true;
    this.changed();
  }

  /** Drops an amendment in progress, and goes back to what is signed. */
  discard() {
    return this.#inTurn(async () => {
      if (!this.case.draft) return this.#conclude(this.case);
      this.#conclude(await this.#call("DELETE", `draft?base_revision=${this.case.revision}`));
    });
  }

  /** Signs the review that is on screen at this moment. Resolves to true if it was signed. */
  sign(fields) {
    const { delineation, digest } = this.review;
    return this.decide("sign", { ...fields, delineation, digest, duration_s: this.duration });
  }

  /** @param {"sign" | "reject" | "withdraw" | "confirm"} decision */
  decide(decision, fields) {
    return this.#inTurn(async () => {
      const body = { ...fields, base_revision: this.case.revision };
      this.#conclude(await this.#call("POST", decision, body));
      return true;
    });
  }

  /** Seconds since the case was opened or last decided. */
  get duration() {
    return Math.round((performance.now() - this.#openedAt) / 100) / 10;
  }

  analyse() {
    return this.#inTurn(() => this.#call("POST", "analyse"));
  }

  retry(deliveryId) {
    return this.#inTurn(async () => {
      this.case.deliveries = (
        await this.#call("POST", `deliveries/${deliveryId}/retry`)
      ).deliveries;
    });
  }

  async pollDeliveries() {
    const asked = this.case; // a decision made meanwhile brings newer deliveries of its own
    asked.deliveries = await this.#call("GET", "deliveries");
  }

  get #saved() {
    return this.case.review.delineation;
  }

  #call(method, path, body) {
    return call(method, `cases/${this.case.id}/${path}`, body);
  }

  #adopt(answer) {
    this.case = answer;
    this.review = answer.review;
  }

  #conclude(answer) {
    this.#adopt(answer);
    this.#unlocked = false;
    this.#undo.length = this.#redo.length = 0;
    this.#openedAt = performance.now();
  }

  async #put(change) {
    const body = { ...change(this.#saved), base_revision: this.case.revision };
    this.#adopt(await this.#call("PUT", "draft", body));
  }

  async #saveStep(change) {
    const before = this.#saved;
    await this.#put(change);
    this.#undo.push(before);
    this.#redo.length = 0;
  }

  #step(from, to) {
    return this.#inTurn(async () => {
      if (!from.length) return;
      const before = this.#saved;
      await this.#put(restore(from.at(-1)));
      from.pop();
      to.push(before);
    });
  }

  /** Requests go one at a time, so each starts from the revision that the last one answered. */
  #inTurn(request) {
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
