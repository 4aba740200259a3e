/** @file A label being drawn. It lives in the page until it is submitted, apart from the case. */

import { Draft } from "../draft.js";

export class LabelDraft extends Draft {
  get unsaved() {
    return this.busy || this.canUndo;
  }

  async keep(edit) {
    return { ...this.case, review: await this.request("POST", "measure", edit) };
  }

  /** Submits what is on screen at this moment. Resolves to true if it was taken. */
  submit(fields) {
    const body = { ...fields, delineation: this.drawn, duration_s: this.duration };
    return this.inTurn(async () => {
      this.startFrom(await this.request("POST", "submit", body));
      return true;
    });
  }

  /** Gives the case up to other reviewers. Resolves to true if that was done. */
  skip() {
    return this.inTurn(() => this.request("POST", "skip").then(() => true));
  }
}
