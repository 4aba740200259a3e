/**
 * @file The reviewer's corrections. Each is a pure function from the saved delineation to the
 * edit that the API takes.
 * @typedef {(delineation: object) => {delineation: object}} Change
 */

/** A frame's name, as `Frame.key` in Python. */
export function frameKey({ sop_instance_uid: uid, frame_number: number }) {
  return number === null ? uid : `${uid}#${number}`;
}

/** End-systole's place in time order. */
export function esIndex(tracing) {
  return tracing.cine.frames.findIndex((frame) => frameKey(frame) === tracing.end_systole);
}

function retraced(delineation, view, fields) {
  const tracing = { ...delineation.tracings[view], ...fields };
  return { ...delineation, tracings: { ...delineation.tracings, [view]: tracing } };
}

/** @returns {Change} */
export const restore = (delineation) => () => ({ delineation });

/**
 * Height and weight are the patient's, not the model's, so they stay as they were entered.
 * @returns {Change}
 */
export const restoreProposal = (proposal) => (saved) => ({
  delineation: { ...proposal.delineation, body: saved.body },
});

/** @returns {Change} */
export const setTracing = (view, tracing) => (saved) => ({
  delineation: retraced(saved, view, tracing),
});

/** @returns {Change} */
export const setLengthEnd = (view, point) => setTracing(view, { length_end: point });

/** @returns {Change} */
export const setBody = (field, value) => (saved) => ({
  delineation: { ...saved, body: { ...saved.body, [field]: value } },
});

/**
 * A length that was set by hand belongs to its frame, so it goes when end-systole moves.
 * @returns {Change}
 */
export const setEndSystole = (view, frame, both) => (saved) => {
  const moved = frame !== saved.tracings[view].end_systole;
  return {
    delineation: retraced(saved, view, moved && { end_systole: frame, length_end: null }),
    pair_from: both && Object.keys(saved.tracings).length === 2 ? view : null,
  };
};

/**
 * @param {?{keep: string[]}} carry - Whether neighbours follow, and which of them must not.
 * @returns {Change}
 */
export const setOutline = (view, frame, knots, carry) => (saved) => {
  const outline = { knots };
  if (carry) return { delineation: saved, carry: { view, frame, outline, ...carry } };
  const outlines = { ...saved.tracings[view].outlines, [frame]: outline };
  return { delineation: retraced(saved, view, { outlines }) };
};

/**
 * An outline drawn from scratch, which also frees a length that was set by hand on the old one.
 * @returns {Change}
 */
export const redraw = (view, frame, knots, carry) => (saved) => {
  const atEs = frame === saved.tracings[view].end_systole;
  return setOutline(view, frame, knots, carry)(retraced(saved, view, atEs && { length_end: null }));
};
