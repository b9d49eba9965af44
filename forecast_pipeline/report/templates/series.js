// The page's data, and its numbers and times as text. Times are on the series' wall clock, held as if UTC.
"use strict";

const report = JSON.parse(document.getElementById("report-data").textContent);
const ARRAYS = { float32: Float32Array, float64: Float64Array, int16: Int16Array };

function unpacked(frame) {
  if (!frame) return null;
  const columns = Object.entries(frame.columns).map(([name, [kind, text]]) => {
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    return [name, new ARRAYS[kind](bytes.buffer)];
  });
  return { ...frame, columns };
}

const frames = { coming: unpacked(report.coming), history: unpacked(report.history), tested: unpacked(report.tested) };

/** One series' columns of a frame, by name. */
function rowsOf(name, index) {
  const { starts, columns, timeLength } = frames[name];
  const own = columns.map(([key, values]) => [key, values.subarray(starts[index], starts[index + 1])]);
  return { ...Object.fromEntries(own), timeLength };
}

const formats = [];

function numberText(value, decimals) {
  if (!Number.isFinite(value)) return "–";
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  formats[decimals] ??= new Intl.NumberFormat("en-US", digits);
  return formats[decimals].format(value).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

function timeText(rows, i) {
  if (!rows.timeLength) return String(rows.x[i]);
  const text = new Date(rows.x[i]).toISOString().slice(0, rows.timeLength).replace("T", " ");
  if (!rows.offset) return text;
  return text + (rows.offset[i] < 0 ? "-" : "+") + new Date(60000 * Math.abs(rows.offset[i])).toISOString().slice(11, 16);
}

/** The coming forecast of these series, laid out as tables/forecast.csv. */
function forecastCsv(indices) {
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = [report.table.header.map(quoted)];
  for (const index of indices) {
    const rows = rowsOf("coming", index), { name, saved } = report.series[index];
    rows.x.forEach((_, i) => {
      const values = report.table.columns.map((column) => (Number.isNaN(rows[column][i]) ? "" : rows[column][i]));
      lines.push([...(report.panel ? [quoted(saved ?? name)] : []), timeText(rows, i), ...values]);
    });
  }
  // Without the mark, spreadsheets misread names that are not Latin.
  return `\ufeff${lines.map((line) => line.join(",")).join("\n")}\n`;
}

/** Strings become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
