/** @file The time that the reviewer has spent at work in this page. */

/** A longer pause than this without mouse or keyboard is a break, and counts only so long. */
const LONGEST_PAUSE_MS = 30_000;

let [lastSeen, workedMs] = [performance.now(), 0];

export function secondsAtWork() {
  const now = performance.now();
  workedMs += Math.min(now - lastSeen, LONGEST_PAUSE_MS);
  lastSeen = now;
  return workedMs / 1000;
}

for (const type of ["pointermove", "pointerdown", "wheel", "keydown"]) {
  window.addEventListener(type, secondsAtWork, { capture: true, passive: true });
}
