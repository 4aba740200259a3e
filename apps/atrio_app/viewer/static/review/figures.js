/** @file The patient, the main figures and the model's name, as every panel shows them. */

import { html } from "../dom.js";
import { day, figure, patientName, sexAndAge } from "../words.js";

/** @param {object} study - A `StudyInfo`. */
export function patientBanner({ patient, study_date: date, accession_number: accession }) {
  const fact = (name, value) => html("div", html("dt", name), html("dd", { title: value }, value));
  return [
    html("h1", { title: patientName(patient) }, patientName(patient)),
    html(
      "dl",
      fact("ID", patient.id || "–"),
      fact("Born", day(patient.birth_date)),
      fact("Sex, age", sexAndAge(patient) || "–"),
      fact("Study", day(date)),
      fact("Accession", accession || "–"),
    ),
  ];
}

/**
 * @param {object} measurement
 * @param {string[][]} figures - Each one's name, field and unit; the first is the largest.
 */
export function headline(measurement, figures) {
  const large = ([name, field, unit]) => {
    const value = html("b", { "data-figure": field }, figure(measurement[field]));
    return html("div", html("h3", name), value, ` ${unit}`);
  };
  return html("div.headline", figures.map(large));
}

/** @param {?string} version */
export function modelLine(version) {
  return (
    version && html("p.quiet.model", "Proposed by model ", html("a", { href: "/models" }, version))
  );
}
