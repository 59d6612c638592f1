// Text from the record only ever becomes text nodes. Rows are drawn a page at a time, and filled when opened.
const PAGE = 100;
const MARKS = { passed: "✓", failed: "✗", error: "!", skipped: "–" };

const byId = (id) => document.getElementById(id);
const { rows, kinds, abridged, sides: sideNames } = JSON.parse(byId("data").textContent);
const filters = byId("filters");
let matching = [];
let words = [];
let drawn = 0;
rows.forEach((row, at) => (row.number = at));

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.flat().filter(Boolean));
  return node;
}

function prose(text) {
  const pieces = text.split(/(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/);
  return pieces.map((piece, at) => [piece, null, code(piece)][at % 3]);
}

const snippet = (...content) => element("div", "snippet", ...content);
const folded = (title, ...content) => element("details", "", element("summary", "quiet", title), ...content);
const joined = (parts) => parts.filter(Boolean).join(" · ");
const code = (text) => Object.assign(element("code", "", text), { dir: "auto" });
const counted = (number) => number.toLocaleString("en");
const callText = (call) => `${call.name}(${call.arguments})`;
const address = () => new URLSearchParams(location.hash.slice(1));

function answerText({ text, tool_calls = [] }) {
  return [text, ...tool_calls.map(callText)].filter(Boolean).join("\n");
}

function checkItem({ check, status, expected, found, excerpt, score, metrics = {} }) {
  const reason = [expected && prose(expected), expected && found && ": ", found && element("span", "searched", prose(found))];
  const scores = Object.entries({ score, ...metrics }).filter(([, value]) => value !== undefined);
  return element(
    "li",
    "",
    element("span", status, `${MARKS[status]} ${status} `),
    code(check),
    scores.map(([name, value]) => ` · ${name} ${Number(value.toFixed(3))}`),
    (expected || found) && element("p", "", ...reason),
    excerpt && snippet(excerpt),
  );
}

function sampleFacts({ usage, usd, latency = 0, served_model, cached, finish, exchanges }) {
  const cost = usd === undefined ? "price unknown" : `$${usd.toLocaleString("en", { maximumSignificantDigits: 2 })}`;
  return joined([
    usage && `${usage.input_tokens ?? 0} tokens in, ${usage.output_tokens ?? 0} out`,
    exchanges?.length === 0 ? "unmetered" : cost,
    `${latency.toFixed(2)} s`,
    served_model,
    finish && `ended by ${finish}`,
    cached && "stored answer",
  ]);
}

// What each model call was given and what it did, in order.
function traceView(exchanges) {
  return exchanges.map(({ model, request, answer, tool_calls = [], turns = [] }, at) =>
    folded(
      joined([`Model call ${at + 1}`, model, tool_calls.length && `calls ${tool_calls.map(({ name }) => name).join(", ")}`]),
      ...turns.map(({ role, text }) => [element("p", "label", role === "tool" ? "tool's result" : role), snippet(text)]),
      element("p", "label", "model"),
      snippet(answerText({ text: answer, tool_calls })),
      folded("The whole request", snippet(request)),
    ),
  );
}

// What stands above the answer, the answer, and what follows it.
function answerView({ sample, checks }, text, question) {
  const { unmet = [], met = [] } = Object.groupBy(checks, ({ status }) => (status === "passed" ? "met" : "unmet"));
  const passed = met.length && folded(`${met.length} passed check${met.length > 1 ? "s" : ""}`, element("ul", "checks", met.map(checkItem)));
  if (passed) passed.open = met.some(({ found = "" }) => words.some((word) => found.toLowerCase().includes(word)));
  return [
    element("ul", "checks", unmet.map(checkItem)),
    element("div", "snippet answer searched", answerText(sample) ? text : element("span", "quiet", "(empty answer)")),
    element(
      "div",
      "",
      passed,
      sample.reasoning && folded("Reasoning", snippet(sample.reasoning)),
      traceView(sample.exchanges ?? []),
      question && folded("What was asked", snippet(question)),
      element("p", "label", sampleFacts(sample)),
    ),
  ];
}

const saidIn = ({ sample, checks }) => [answerText(sample), ...checks.map(({ found }) => found)].join("\n").toLowerCase();

// The sample that has the most of the words searched for. Failing that, the one that shows the outcome.
function sampleToShow(side, telling) {
  const hits = (side?.answers ?? []).map((answer) => words.filter((word) => saidIn(answer).includes(word)).length);
  return hits.reduce((best, count, at) => (count > hits[best] ? at : best), telling);
}

function sidesView(row) {
  const sides = [row.case.base, row.case.head];
  const shown = sides.map((side, which) => sampleToShow(side, row.shown[which]));
  const pickers = sides.map((side, which) =>
    (side?.answers ?? []).map(({ status }, at) => {
      const button = element("button", status, `${at + 1} ${MARKS[status]}`);
      button.ariaLabel = `Sample ${at + 1}, ${status}`;
      button.onclick = () => {
        shown[which] = at;
        draw();
      };
      return button;
    }),
  );
  const headers = sides.map((side, which) => {
    const title = side && joined([sides[0] && sideNames[which], side.model, `passed ${side.passed}/${side.total}`]);
    return element("div", "", element("h4", "", title), pickers[which].length > 1 && element("div", "samples", pickers[which]));
  });
  const panes = sides.map((side, which) => side && element("section", "", headers[which]));
  function draw() {
    const answers = sides.map((side, which) => side?.answers[shown[which]]);
    const plain = answers.map((answer) => answer && answerText(answer.sample));
    const texts = answers.every(Boolean) ? (abridged ? markedEnds : markedWords)(...plain) : plain;
    panes.forEach((pane, which) => {
      if (!pane) return;
      while (pane.children.length > 1) pane.lastChild.remove();
      pane.append(...(answers[which] ? answerView(answers[which], texts[which], sides[which].question) : [element("p", "", "No answer.")]));
      pickers[which].forEach((button, at) => (button.ariaPressed = at === shown[which]));
      markFound(pane, words);
    });
  }
  draw();
  return element("div", "sides", panes);
}

function blockView({ spans, parts }) {
  if (spans) return element("p", "", prose(joined(spans)));
  return element("div", "snippet lines", parts.map(([sign, text]) => element({ "-": "del", "+": "ins" }[sign] ?? "span", "", text)));
}

function caseBody(row) {
  const { name, suite, path, line, model, reason, vars = {} } = row.case;
  const href = `#${new URLSearchParams({ suite, model, case: name })}`;
  const body = element(
    "div",
    "body",
    element("p", "label", `${path}:${line} · `, Object.assign(element("a", "", "Link to this case"), { href })),
    reason && element("div", "snippet searched", reason),
    row.blame.map(blockView),
    ...Object.entries(vars).map(([name, value]) => [element("p", "label", name), element("div", "snippet input searched", value)]),
    sidesView(row),
  );
  markFound(body, words);
  return body;
}

function caseView(row, open) {
  const where = ["suite", "model"].map((field) => byId(field).length > 2 && row.case[field]);
  const summary = element(
    "summary",
    "",
    Object.assign(element("strong", "searched", row.case.name), { dir: "auto" }),
    element("span", "quiet", prose(joined([...row.notes, ...where]))),
  );
  markFound(summary, words);
  const view = Object.assign(element("details", "case", summary), { open });
  view.dataset.number = row.number;
  const fill = () => view.childElementCount > 1 || view.append(caseBody(row));
  if (open) fill();
  view.ontoggle = fill;
  summary.onclick = () => setTimeout(rememberOpenCases);
  return view;
}

function rememberOpenCases() {
  const view = address();
  view.set("open", [...document.querySelectorAll(".case[open]")].map(({ dataset }) => dataset.number).join("."));
  history.replaceState(null, "", `#${view}`);
}

// Checks' labels and what they expect are left out: they are the same in every case.
function searchText({ case: { name, reason, vars = {}, base, head } }) {
  const said = [base, head].flatMap((side) => side?.answers ?? []).map(saidIn);
  return [...new Set([name, reason, ...Object.values(vars), ...said])].join("\n").toLowerCase();
}

const groupOf = (row) => row && `${row.kind} ${row.group}`;

function groupHeading(row) {
  const { title, tone } = kinds[row.kind];
  const size = matching.filter((other) => other.kind === row.kind && groupOf(other) === groupOf(row)).length;
  const checks = row.group.slice(0, 3).flatMap((check) => [" ", code(check)]);
  return element("h3", "group", element("span", tone, title), checks, element("span", "quiet", ` (${counted(size)})`));
}

function showMore(count, isOpen) {
  const added = matching.slice(drawn, drawn + count).map((row) => {
    const view = caseView(row, isOpen(row));
    byId("cases").append(...(groupOf(row) === groupOf(matching[drawn++ - 1]) ? [] : [groupHeading(row)]), view);
    return view;
  });
  const some = drawn < matching.length && `the first ${counted(drawn)} shown`;
  byId("count").textContent = joined([`${counted(matching.length)} of ${counted(rows.length)} cases`, some]);
  byId("more").hidden = !some;
  return added;
}

// The address holds the view, so that reload, Back and a link all show the same.
function showView() {
  const view = address();
  const [kind, suite, model, search, name] = ["kind", "suite", "model", "q", "case"].map((key) => view.get(key) ?? "");
  for (const [key, value] of Object.entries({ kind, suite, model, q: search })) {
    if (filters.elements[key].value !== value) filters.elements[key].value = value;
  }
  words = search.toLowerCase().match(/\S+/g) ?? [];
  const found = rows.filter(
    (row) =>
      (!suite || row.case.suite === suite) &&
      (!model || row.case.model === model) &&
      words.every((word) => (row.text ??= searchText(row)).includes(word)),
  );
  const byKind = { ...Object.groupBy(found, (row) => row.kind), "": found };
  for (const chip of filters.querySelectorAll(".chip input")) {
    chip.nextElementSibling.textContent = counted(byKind[chip.value]?.length ?? 0);
    if (name) chip.checked = false; // So that choosing "All" leads back from one case.
  }
  matching = (byKind[kind] ?? []).filter((row) => !name || row.case.name === name);
  const [first] = matching;
  const opensFirst = first && (matching.length === 1 || first.case.blocks || words.length);
  const open = new Set(view.has("open") ? view.get("open").match(/\d+/g)?.map(Number) : opensFirst ? [first.number] : []);
  drawn = 0;
  byId("cases").replaceChildren();
  showMore(Math.max(PAGE, 1 + matching.findLastIndex((row) => open.has(row.number))), (row) => open.has(row.number));
  if (name) filters.scrollIntoView();
}

filters.oninput = ({ target }) => {
  // Leaving one case's link leaves its suite and model too.
  if (address().has("case") && target.name === "kind") byId("suite").value = byId("model").value = "";
  const view = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  // A search is one step back, not one for each letter.
  history[target.name === "q" && address().has("q") ? "replaceState" : "pushState"](null, "", `#${view}`);
  showView();
};
window.onhashchange = showView;
filters.onsubmit = (event) => event.preventDefault();
byId("more").onclick = () => showMore(PAGE, () => false)[0].firstChild.focus();
byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
};
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
};
showView();
