/** @file One cine on screen: its image, what is drawn over it, and what the mouse does there. */

import { html, painter, replace, svg } from "../dom.js";
import { onImage, onOutline, panned, zoomed } from "./camera.js";
import { frameKey, redraw, setLengthEnd, setOutline } from "./edits.js";
import { outlineShapes, sketchShapes } from "./overlay.js";
import { clamp, inImage, middle, minus, nearest } from "./points.js";

const MIN_KNOTS = 3;
const STILL_PX = 3;
const NOTCH_PX = 30;

export class Canvas {
  /** @type {?import("./ohif.js").Picture} */
  picture = null;
  /** The points of an outline that is being drawn anew. */
  sketch = null;
  failed = false;

  #view;
  #screen;
  #layer = svg("svg.overlay", { preserveAspectRatio: "none" });
  #paintLayer = painter(this.#layer, (data) => (data.points ? sketchShapes : outlineShapes)(data));
  #viewport;
  #camera;
  #asked;
  #closed = false;
  #pointer = null;
  #wheeled = 0;
  /** The points under the mouse, which run ahead of the server's answer. */
  #held = null;

  /** @param {import("./screen.js").Screen} screen */
  constructor(view, screen, parent) {
    this.#view = view;
    this.#screen = screen;
    this.cine = this.#tracing.cine;
    const image = html("div.image");
    replace(parent, image, this.#layer);
    this.#layer.addEventListener("pointerdown", (event) => this.#press(event));
    this.#layer.addEventListener("pointermove", (event) => this.#hover(event));
    this.#layer.addEventListener("dblclick", (event) => this.#doubleClick(event));
    this.#layer.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.#layer.addEventListener("contextmenu", (event) => event.preventDefault());
    this.#open(image).catch((error) => this.#fail(error));
  }

  /** The key of the frame that is on screen. */
  get frame() {
    return frameKey(this.cine.frames[this.picture.index]);
  }

  get dragging() {
    return this.#layer.classList.contains("dragging");
  }

  paint() {
    const { draft, playhead, outlinesHidden } = this.#screen;
    const wanted = playhead.wanted[this.#view];
    if (this.#viewport && wanted !== this.#asked) {
      [this.#asked, this.sketch] = [wanted, null];
      this.#viewport.show(wanted).catch((error) => this.#fail(error));
    }
    if (!this.picture) return;
    if (!draft.busy && !this.dragging) this.#held = null;
    const { matrix, width, height, index } = this.picture;
    this.#layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.#layer.classList.toggle("sketching", this.sketch !== null);
    const handles = draft.editable && !playhead.playing;
    this.#paintLayer(
      this.sketch
        ? { matrix, points: this.sketch, pointer: this.#pointer }
        : { view: this.#view, matrix, handles, ...(!outlinesHidden && this.#drawn) },
    );
    playhead.saw(this.#view, index, !this.sketch && !outlinesHidden);
  }

  /** Zooms to the atrium at end-systole, or out to the whole image. */
  fit() {
    const { outlines, end_systole: endSystole } = this.#tracing;
    const outline = !this.#screen.zoomedOut && outlines[endSystole];
    this.#look(outline ? onOutline(this.cine, outline) : onImage(this.cine));
  }

  async finishSketch() {
    if (!(this.sketch?.length >= MIN_KNOTS)) return;
    const { draft } = this.#screen;
    const knots = this.sketch;
    const first = !this.#tracing.outlines[this.#tracing.end_systole];
    this.sketch = null;
    await draft.save(redraw(this.#view, this.frame, knots, draft.carryFrom(this.frame)));
    if (first && !this.#closed) this.fit();
  }

  close() {
    this.#closed = true;
    this.#viewport?.close();
  }

  get #tracing() {
    return this.#screen.draft.tracings[this.#view];
  }

  get #drawn() {
    const { curves, measurement } = this.#screen.draft.review;
    const { outlines, end_systole: endSystole, length_end: end } = this.#tracing;
    const knots = outlines[this.frame]?.knots;
    // A length that the server cannot use is still drawn, so that it can be dragged back.
    const length =
      measurement.views[this.#view]?.length_line ??
      (end && knots && [middle(knots[0], knots.at(-1)), end]);
    return {
      curve: curves[this.#view]?.[this.frame],
      knots,
      length: this.frame === endSystole ? length : null,
      ...(this.#held?.frame === this.frame && this.#held),
    };
  }

  async #open(image) {
    const { draft, imaging } = this.#screen;
    const viewport = await imaging.open(image, draft.case.study.study_instance_uid, this.cine);
    if (this.#closed) return viewport.close();
    this.#viewport = viewport;
    viewport.onpicture = (picture) => {
      if (!this.picture) viewport.preload().catch((error) => this.#fail(error));
      this.picture = picture;
      this.failed &&= picture.index !== this.#asked;
      draft.changed();
    };
    this.fit();
    draft.changed();
  }

  #fail(error) {
    console.error(error);
    this.failed = true;
    this.#screen.draft.changed();
  }

  #look(camera) {
    this.#camera = camera;
    this.#viewport?.look(camera);
  }

  /** Where the mouse is, as (column, row). */
  #at({ clientX, clientY }) {
    const { a, b, c, d, e, f } = this.#layer.getScreenCTM();
    const toImage = new DOMMatrix([a, b, c, d, e, f]).multiply(this.picture.matrix).inverse();
    const { x, y } = toImage.transformPoint({ x: clientX, y: clientY });
    return [x, y];
  }

  #hover(event) {
    if (!this.sketch) return;
    this.#pointer = this.#at(event);
    this.paint();
  }

  #press(event) {
    if (!this.picture || this.dragging) return;
    const { grip, index } = event.target.closest("[data-grip]")?.dataset ?? {};
    const start = this.#at(event);
    if (event.button === 2) {
      this.#drag(event, (e) => this.#viewport.rewindow(e.movementX / 300, e.movementY / 400));
    } else if (event.button === 0 && this.sketch) {
      const repeated = this.sketch.length && this.#pixels(start, this.sketch.at(-1)) <= STILL_PX;
      if (!repeated) this.sketch.push(inImage(start, this.cine));
      this.#screen.draft.changed();
    } else if (event.button === 0 && grip) {
      this.#dragPoint(event, start, grip, Number(index));
    } else {
      this.#drag(event, (e) => this.#pan(e));
    }
  }

  #dragPoint(event, start, grip, index) {
    const { draft } = this.#screen;
    const { frame } = this;
    const { curve, length } = this.#drawn;
    const knots = [...this.#drawn.knots];
    if (grip === "wall") {
      // Pulling the wall between two points adds a point there.
      const along = Math.max(1, nearest(curve, start));
      index = knots.findIndex((knot) => nearest(curve, knot) >= along);
      knots.splice(index, 0, start);
    }
    const offset = minus(start, grip === "length" ? length[1] : knots[index]);
    let change;
    const move = (e) => {
      if (!change && this.#pixels(start, this.#at(e)) < STILL_PX) return;
      const point = inImage(minus(this.#at(e), offset), this.cine);
      if (grip === "length") {
        this.#held = { frame, length: [length[0], point] };
        change = setLengthEnd(this.#view, point);
      } else {
        this.#held = { frame, knots: knots.with(index, point) };
        change = setOutline(this.#view, frame, this.#held.knots, draft.carryFrom(frame));
      }
      draft.preview(change);
      this.paint();
    };
    this.#drag(event, move, () => change && draft.save(change));
  }

  #drag(event, move, end = () => {}) {
    const stop = new AbortController();
    const release = () => {
      stop.abort();
      end();
      this.#layer.classList.remove("dragging");
    };
    this.#layer.setPointerCapture(event.pointerId);
    this.#layer.classList.add("dragging");
    this.#layer.addEventListener("pointermove", move, { signal: stop.signal });
    this.#layer.addEventListener("lostpointercapture", release, { signal: stop.signal });
  }

  #pixels(from, to) {
    const [columns, rows] = minus(from, to);
    return Math.hypot(columns * this.picture.matrix.a, rows * this.picture.matrix.d);
  }

  #pan({ movementX, movementY }) {
    const { a, d } = this.picture.matrix;
    this.#look(panned(this.#camera, [movementX / a, movementY / d]));
  }

  #doubleClick({ clientX, clientY }) {
    if (this.sketch) return this.finishSketch();
    const { draft } = this.#screen;
    // The event's own target is the layer, which captured the pointer.
    const target = document.elementFromPoint(clientX, clientY).closest("[data-grip]");
    if (target?.dataset.grip === "length") draft.save(setLengthEnd(this.#view, null));
    if (target?.matches(".knot") && this.#drawn.knots.length > MIN_KNOTS) {
      const knots = this.#drawn.knots.toSpliced(Number(target.dataset.index), 1);
      draft.save(setOutline(this.#view, this.frame, knots, draft.carryFrom(this.frame)));
    }
  }

  #wheel(event) {
    event.preventDefault();
    if (!this.picture || this.dragging) return;
    if (event.ctrlKey || event.metaKey) return this.#zoom(event);
    // A mouse sends one large step for a notch, and a touchpad many small ones.
    this.#wheeled +=
      event.deltaMode === event.DOM_DELTA_PIXEL ? event.deltaY : NOTCH_PX * event.deltaY;
    if (this.sketch || Math.abs(this.#wheeled) < NOTCH_PX) return;
    this.#screen.playhead.step(this.#view, Math.sign(event.deltaY));
    this.#wheeled = 0;
  }

  #zoom(event) {
    const factor = Math.exp(clamp(event.deltaY, -NOTCH_PX, NOTCH_PX) / 200);
    this.#look(zoomed(this.#camera, factor, this.#at(event)));
  }
}
