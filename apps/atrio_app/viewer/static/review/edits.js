/**
 * @file What both kinds of review know of a delineation. A correction is a pure function from the
 * saved delineation to the edit that the API takes.
 * @typedef {(delineation: object) => {delineation: object}} Change
 */

const DEFAULT_FRAME_MS = 40;

/** A frame's name, as `Frame.key` in Python. */
export function frameKey({ sop_instance_uid: uid, frame_number: number }) {
  return number === null ? uid : `${uid}#${number}`;
}

/** How long each frame lasts when a cine plays at the patient's own heart rate. */
export function frameMs({ frames }) {
  const step = (frames.at(-1).trigger_time_ms - frames[0].trigger_time_ms) / (frames.length - 1);
  return step > 0 ? step : DEFAULT_FRAME_MS;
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
export const setBody = (field, value) => (saved) => ({
  delineation: { ...saved, body: { ...saved.body, [field]: value } },
});
