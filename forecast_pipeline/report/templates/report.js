// Wires the page up: the series picker, the days of the test, saving, and printing.

const all = (selector) => [...document.querySelectorAll(selector)];
const places = new Map(report.series.map(({ name }, index) => [name, index]));
const champion = report.colours.champion, picker = document.getElementById("picked-series");
const views = {};
let picked;

document.body.classList.add("interactive");

if (frames.coming) {
  const levels = report.table.columns.filter((name) => name.startsWith("lo_")).map((name) => name.slice(3));
  const traces = [
    { label: "Measured", frame: "history", y: "y", colour: INK },
    { label: "Forecast", frame: "coming", y: "forecast", colour: champion, width: 2.2 },
    ...levels.map((level, index) => ({
      label: `${level}% range`, frame: "coming", low: `lo_${level}`, high: `hi_${level}`, colour: champion, alpha: 0.22 / (1 + index),
    })),
  ];
  views.coming = new View(document.querySelector("[data-view=coming]"), traces, frames.coming.timeLength > 0);
}
views.tested = new View(
  document.querySelector("[data-view=tested]"),
  [
    { label: "Measured", y: "y", colour: INK },
    { label: "Champion", y: "champion", colour: champion, width: 2 },
    ...report.lines.map((line, index) => ({ ...line, y: `line_${index}`, dash: index ? "dotted" : "dashed" })),
    { label: "80% range", low: "low", high: "high", colour: champion, alpha: 0.2 },
  ].map((trace) => ({ ...trace, frame: "tested" })),
  frames.tested.timeLength > 0,
);

const dayInput = views.tested.figure.querySelector("input");
dayInput.type = views.tested.timed ? "date" : "number";
const dayValue = (x) => (views.tested.timed ? new Date(x).toISOString().slice(0, 10) : String(x));

function showDay(start) {
  const view = views.tested, { step } = view;
  const [left, right] = [start - step / 2, start + Math.max(report.day, step) - step / 2];
  const half = Math.max(report.span * step, 1.5 * report.day) / 2, middle = (left + right) / 2;
  view.marked.setv({ left, right, visible: true });
  view.range(middle - half, middle + half);
  // The readout starts at the day's largest miss.
  const { x, y, champion } = view.frames.tested;
  const misses = x.map((own, i) => (own >= left && own < right && Math.abs(champion[i] - y[i])) || 0);
  const largest = misses.reduce((best, miss, i) => (miss > misses[best] ? i : best), 0);
  view.read(misses[largest] ? x[largest] : start);
}

function pickDay(start) {
  dayInput.value = dayValue(start);
  showDay(start);
}

function fill(figure, rows, marked) {
  const heads = figure.querySelectorAll("th");
  const cell = (own, column) => {
    if (typeof own === "string") return element("td", { className: heads[column].className }, own);
    const button = element("button", {}, own[0]);
    button.dataset.day = own[1];
    return element("td", {}, button);
  };
  const lines = rows.map((row, i) => element("tr", { className: i === marked ? "marked" : "" }, ...row.map(cell)));
  figure.querySelector("tbody").replaceChildren(...lines);
  figure.hidden = !rows.length;
}

function showComing(index, decimals) {
  const coming = rowsOf("coming", index), { columns, most } = report.table;
  const peak = coming.forecast.reduce((best, value, i) => (value > coming.forecast[best] ? i : best), 0);
  views.coming.show({ history: rowsOf("history", index), coming }, decimals);
  views.coming.read(coming.x[peak]);
  const row = (_, i) => [timeText(coming, i), ...columns.map((name) => numberText(coming[name][i], decimals))];
  fill(document.getElementById("table-forecast"), Array.from(coming.x.subarray(0, most), row), coming.x.length > 1 ? peak : -1);
}

function pick(index) {
  const { texts, tables = {}, decimals } = report.series[(picked = index)];
  if (picker) picker.selectedIndex = index;
  for (const text of all("[data-text]")) text.textContent = texts[text.dataset.text] ?? "";
  for (const figure of all("[data-table]")) fill(figure, tables[figure.dataset.table] ?? []);
  if (views.coming) showComing(index, decimals);
  const tested = rowsOf("tested", index), view = views.tested;
  view.show({ tested }, decimals);
  if (tested.x.length) {
    Object.assign(dayInput, { min: dayValue(tested.x[0]), max: dayValue(tested.x.at(-1)), value: dayValue(tested.x.at(-1)) });
    view.range(view.ends[1] - report.span * view.step, view.ends[1]);
    view.read(tested.x.at(-1));
  }
  hintAtScrolling();
}

function save(which) {
  const name = [report.dataset, ...(report.panel && which === "one" ? [report.series[picked].name] : []), "forecast.csv"];
  const file = new Blob([forecastCsv(which === "one" ? [picked] : places.values())], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: name.join("_") }).click();
}

function hintAtScrolling() {
  for (const box of all(".scroll")) {
    // The class widens a table, so whether it fits is measured without it.
    const scrolled = box.scrollLeft;
    box.parentElement.classList.remove("overflows");
    box.parentElement.classList.toggle("overflows", box.scrollWidth > box.clientWidth + 1);
    box.scrollLeft = scrolled;
    box.parentElement.classList.toggle("goes-on", box.scrollHeight > box.clientHeight + 1);
  }
}

if (picker) {
  const options = () => report.series.map(({ name }) => element("option", { value: name }, name));
  picker.replaceChildren(...options());
  picker.onchange = () => pick(picker.selectedIndex);
  document.getElementById("names").replaceChildren(...options());
  document.querySelector("#picker input").oninput = ({ target }) => places.has(target.value) && pick(places.get(target.value));
  for (const button of all("[data-series]")) button.disabled = !places.has(button.dataset.series);
}
dayInput.oninput = () => dayInput.value && dayInput.validity.valid && showDay(dayInput.valueAsNumber);

document.addEventListener("click", ({ target }) => {
  const { series, day, step, save: which, do: action } = target.closest("button")?.dataset ?? {};
  if (which) save(which);
  if (step) pick((picked + Number(step) + places.size) % places.size);
  if (action === "worst") document.querySelector("[data-day]")?.click();
  if (series !== undefined) {
    pick(places.get(series));
    document.getElementById("on-the-test-rows").scrollIntoView();
  }
  if (day) {
    pickDay(Number(day));
    views.tested.figure.scrollIntoView({ block: "nearest" });
  }
});
document.addEventListener("toggle", hintAtScrolling, true);
addEventListener("resize", hintAtScrolling);
addEventListener("load", hintAtScrolling);

let opened = [];
addEventListener("beforeprint", () => {
  opened = all("details:not([open])");
  for (const details of opened) details.open = true;
  for (const view of Object.values(views)) view.copyForPrint();
  document.body.classList.add("copied");
});
addEventListener("afterprint", () => {
  for (const details of opened) details.open = false;
  document.body.classList.remove("copied");
});

pick(places.get(report.opening));
