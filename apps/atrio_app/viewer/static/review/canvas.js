/** @file One cine on screen: its image, what is drawn over it, and what the mouse does there. */

import { html, replace, svg } from "../dom.js";
import { frameKey, redraw, setLengthEnd, setOutline } from "./edits.js";
import { outlineShapes, sketchShapes } from "./overlay.js";

const MIN_KNOTS = 3;
const STILL_PX = 3;
const SPAN_MM = { least: 30, atrium: 120, most: 800 };

const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const distance = (a, b) => Math.hypot(...minus(a, b));
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function nearest(points, to) {
  const distances = points.map((point) => distance(point, to));
  return distances.indexOf(Math.min(...distances));
}

export class Canvas {
  /** @type {?import("./ohif.js").Picture} */
  picture = null;
  /** The points of an outline that is being drawn anew. */
  sketch = null;
  failed = false;

  #view;
  #screen;
  #layer = svg("svg.overlay", { preserveAspectRatio: "none" });
  #viewport;
  #camera;
  #asked;
  #closed = false;
  #pointer = null;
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
    const shapes = this.sketch
      ? sketchShapes({ matrix, points: this.sketch, pointer: this.#pointer })
      : !outlinesHidden && outlineShapes({ view: this.#view, matrix, handles, ...this.#drawn });
    replace(this.#layer, shapes);
    playhead.saw(this.#view, index, !this.sketch && !outlinesHidden);
  }

  /** Zooms to the atrium at end-systole, or out to the whole image. */
  fit(whole = false) {
    const { columns, rows, spacing_mm: spacing } = this.cine;
    const outline = !whole && this.#tracing.outlines[this.#tracing.end_systole];
    const points = outline?.knots ?? [
      [0, 0],
      [columns - 1, rows - 1],
    ];
    const axes = [0, 1].map((axis) => points.map((point) => point[axis]));
    const sizeMm = Math.max(...axes.map((v, i) => (Math.max(...v) - Math.min(...v)) * spacing[i]));
    this.#look({
      centre: axes.map((values) => (Math.min(...values) + Math.max(...values)) / 2),
      spanMm: outline ? Math.max(SPAN_MM.atrium, 1.6 * sizeMm) : sizeMm,
    });
  }

  finishSketch() {
    if (!(this.sketch?.length >= MIN_KNOTS)) return;
    const { draft } = this.#screen;
    const knots = this.sketch;
    this.sketch = null;
    draft.save(redraw(this.#view, this.frame, knots, draft.carryFrom(this.frame)));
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
    const atEs = this.frame === this.#tracing.end_systole;
    return {
      curve: curves[this.#view]?.[this.frame],
      knots: this.#tracing.outlines[this.frame]?.knots,
      length: atEs ? measurement.views[this.#view]?.length_line : undefined,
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

  #inImage(point) {
    const last = [this.cine.columns - 1, this.cine.rows - 1];
    return point.map((value, axis) => Math.round(clamp(value, 0, last[axis]) * 100) / 100);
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
      if (!repeated) this.sketch.push(this.#inImage(start));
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
      const point = this.#inImage(minus(this.#at(e), offset));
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
    const centre = minus(this.#camera.centre, [movementX / a, movementY / d]);
    this.#look({ ...this.#camera, centre });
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
    if (event.ctrlKey || event.metaKey) {
      const spanMm = this.#camera.spanMm * Math.exp(clamp(event.deltaY, -40, 40) / 250);
      this.#look({ ...this.#camera, spanMm: clamp(spanMm, SPAN_MM.least, SPAN_MM.most) });
    } else if (!this.sketch) {
      this.#screen.playhead.step(this.#view, Math.sign(event.deltaY));
    }
  }
}
