// User text is inserted only as text nodes, which prevents HTML injection.
const getElement = (id) => document.getElementById(id);

// In log-odds, for every text, so that a harmless one has little colour.
const UNDERLINED_WEIGHT = 0.5;
const FULL_INTENSITY_WEIGHT = 3;

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function highlightWords(text, { window, words }) {
  const codePoints = Array.from(text); // Offsets count code points, whereas string indices count UTF-16 code units.
  const sliceText = (start, end) => codePoints.slice(start, end).join("");
  const fragment = document.createDocumentFragment();
  fragment.append(window.start > 0 ? "… " : "");
  let offset = window.start;
  for (const { start, end, weight } of words) {
    const intensity = Math.min(Math.abs(weight) / FULL_INTENSITY_WEIGHT, 1);
    const className = weight > UNDERLINED_WEIGHT ? "positive" : "";
    const mark = createElement("mark", { title: weight.toFixed(3), className }, sliceText(start, end));
    mark.style.background = `rgb(${weight > 0 ? "249 115 22" : "59 130 246"} / ${0.6 * intensity})`;
    fragment.append(sliceText(offset, start), mark);
    offset = end;
  }
  fragment.append(sliceText(offset, window.end), window.end < codePoints.length ? " …" : "");
  return fragment;
}

function createProbabilityRow([label, probability]) {
  const cell = createElement("td", {}, createElement("meter", { value: probability }), probability.toFixed(3));
  return createElement("tr", {}, createElement("th", {}, label), cell);
}

async function showExplanation(text) {
  const headers = { "Content-Type": "application/json", "X-API-Key": getElement("key").value };
  const response = await fetch("explain", { method: "POST", headers, body: JSON.stringify({ text }) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  getElement("label").textContent = body.label;
  getElement("explained").textContent = body.explained.join(" or ");
  getElement("scores").replaceChildren(...Object.entries(body.scores).map(createProbabilityRow));
  getElement("words").replaceChildren(highlightWords(text, body));
  getElement("unknown-script").hidden = !body.unknown_script;
  getElement("result").hidden = false;
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = document.querySelector("button");
  button.disabled = getElement("result").hidden = true;
  getElement("error").textContent = "";
  await showExplanation(getElement("comment").value).catch((error) => (getElement("error").textContent = error.message));
  button.disabled = false;
});

fetch("health")
  .then((response) => response.json())
  .then((health) => (getElement("key-row").hidden = !health.needs_key));
