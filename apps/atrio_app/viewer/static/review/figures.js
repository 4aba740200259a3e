/** @file The patient, and the figures that will be signed. Every figure is the server's. */

import { html, painter } from "../dom.js";
import { VIEWS, day, figure, patientName, sexAndAge } from "../words.js";
import { setBody } from "./edits.js";

const SCALE_ML_M2 = 100;
const SOURCES = { dicom: "from DICOM", entered: "entered" };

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

export class Figures {
  #draft;
  #paintResult;
  #paintViews;
  #paintBsa;
  #fields;

  /** @param {import("./screen.js").Screen} screen */
  constructor(screen) {
    this.#draft = screen.draft;
    const [result, views, bsa] = [html("section.result"), html("table.views"), html("div")];
    this.#paintResult = painter(result, resultNodes);
    this.#paintViews = painter(views, viewRows);
    this.#paintBsa = painter(bsa, ({ value, formula }) => [
      "BSA, m²",
      html("b", { "data-figure": "bsa_m2" }, figure(value, 2)),
      html("small", formula === "du-bois" ? "Du Bois" : "Mosteller"),
    ]);
    this.#fields = [
      bodyField(screen, "Height, cm", "height_cm", "height_source"),
      bodyField(screen, "Weight, kg", "weight_kg", "weight_source"),
    ];
    const body = html(
      "div.body",
      this.#fields.map(({ element }) => element),
      bsa,
    );
    this.result = result;
    this.details = html("section", views, body);
  }

  paint() {
    const { measurement, reference, delineation } = this.#draft.review;
    const { lav_max_ml: volume, lavi_max_ml_m2: index, views, bsa_m2: value } = measurement;
    this.#paintResult({ volume, index, reference, prior: this.#draft.case.prior });
    const { editable, case: opened } = this.#draft;
    this.result.classList.toggle("void", opened.state === "withdrawn" && !editable);
    this.#paintViews(views);
    this.#paintBsa({ value, formula: delineation.method.bsa_formula });
    this.#fields.forEach(({ paint }) => paint());
  }
}

function resultNodes({ volume, index, reference, prior }) {
  const large = (name, field, value, unit) =>
    html("div", html("h3", name), html("b", { "data-figure": field }, figure(value)), ` ${unit}`);
  return [
    html(
      "div.headline",
      large("LAVI", "lavi_max_ml_m2", index, "mL/m²"),
      large("LAVmax", "lav_max_ml", volume, "mL"),
    ),

    reference && index !== null && referenceNodes(index, reference),
    prior && volume !== null && priorLine(volume, index, prior),
  ];
}

function referenceNodes(index, { low_ml_m2: low, high_ml_m2: high, grade, source, population }) {
  const [band, marker] = [html("span.band"), html("span.marker")];
  const along = (value) => `${Math.min(100, (100 * value) / SCALE_ML_M2)}%`;
  Object.assign(band.style, { left: along(low), width: along(high - low) });
  marker.style.left = along(index);
  const shown = Number(index.toFixed(1)); // as in the report, the words agree with the figure
  const side = shown > high ? "Above" : shown < low ? "Below" : "Within";
  return html(
    `div.reference.${side.toLowerCase()}`,
    html("div.range", band, marker),
    html(
      "p",
      `${side} the reference range, ${low}–${high}`,
      grade && html("span.badge.doubt", grade),
    ),
    html("small", `${population}. ${source}`),
  );
}

function priorLine(volume, index, prior) {
  const indexed = index !== null && prior.lavi_max_ml_m2 !== null;
  const [now, then, unit] = indexed
    ? [index, prior.lavi_max_ml_m2, "mL/m²"]
    : [volume, prior.lav_max_ml, "mL"];
  const change = now.toFixed(1) - then.toFixed(1); // so that the figures on screen add up
  return html(
    "p.prior",
    html("b", `${change >= 0 ? "+" : ""}${figure(change)} ${unit}`),
    ` since ${day(prior.study.study_date)}, from ${figure(then)}`,
  );
}

function viewRows(views) {
  const cell = (view, field, decimals) =>
    html("td", { "data-figure": `${view}.${field}` }, figure(views[view]?.[field], decimals));
  return [
    html("tr", html("td"), html("th", "Area, cm²"), html("th", "Length, cm")),
    Object.entries(VIEWS).map(([view, name]) =>
      html("tr", html("th", name), cell(view, "area_cm2", 1), cell(view, "length_cm", 2)),
    ),
  ];
}

function bodyField(screen, label, field, sourceField) {
  const { draft } = screen;
  const source = html("small");
  const input = html("input", {
    name: field,
    inputmode: "decimal",
    autocomplete: "off",
    onkeydown: ({ key }) => key === "Enter" && input.blur(),
    onblur: () => draft.changed(),
    onchange() {
      const text = input.value.trim().replace(",", ".");
      if (/^(\d{1,4}\.?\d*)?$/.test(text)) draft.save(setBody(field, text ? Number(text) : null));
      else screen.complain(`${label} must be a plain number, such as 72.5. It is unchanged.`);
    },
  });
  function paint() {
    const { body } = draft.review.delineation;
    input.disabled = !draft.editable;
    source.textContent = body[field] === null ? "not given" : SOURCES[body[sourceField]];
    if (document.activeElement === input || draft.busy) return;
    input.value = body[field] === null ? "" : Number(body[field].toFixed(2));
  }
  return { element: html("label", label, input, source), paint };
}
