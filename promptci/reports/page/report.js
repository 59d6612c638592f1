// Text from the record only ever becomes text nodes. Rows are drawn a page at a time, and filled when opened.
const PAGE = 100;
const MOST_MATCHED = 4_000_000; // Pairs of words. Past this, two answers are shown without marks.
const MARKS = { passed: "✓", failed: "✗", error: "!", skipped: "–" };

const byId = (id) => document.getElementById(id);
const { rows, kinds, sides: sideNames } = JSON.parse(byId("data").textContent);
const filters = byId("filters");
let matching = [];

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.flat().filter(Boolean));
  return node;
}

function prose(text) {
  const pieces = text.split(/(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)/);
  return pieces.map((piece, at) => [piece, null, element("code", "", piece)][at % 3]);
}

const snippet = (...content) => element("div", "snippet", ...content);
const folded = (title, ...content) => element("details", "", element("summary", "quiet", title), ...content);
const joined = (parts) => parts.filter(Boolean).join(" · ");
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function answerText({ text, tool_calls = [] }) {
  return [text, ...tool_calls.map((call) => `${call.name}(${call.arguments})`)].filter(Boolean).join("\n");
}

// Each text, with the words outside their longest common subsequence marked.
function markedWords(before, after) {
  const [old, now] = [before, after].map((text) => text.match(/\S+\s*|\s+/g) ?? []);
  if (old.length * now.length > MOST_MATCHED) return [before, after];
  const same = (i, j) => old[i].trimEnd() === now[j].trimEnd();
  const longest = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      longest[i][j] = same(i, j) ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const [left, right] = [element("span", ""), element("span", "")];
  const mark = (side, tag, word) => {
    if (side.lastChild?.localName !== tag) side.append(element(tag, ""));
    side.lastChild.append(word);
  };
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    if (i < old.length && j < now.length && same(i, j)) {
      left.append(old[i++]);
      right.append(now[j++]);
    } else if (j === now.length || (i < old.length && longest[i + 1][j] >= longest[i][j + 1])) {
      mark(left, "del", old[i++]);
    } else {
      mark(right, "ins", now[j++]);
    }
  }
  return [left, right];
}

function checkItem({ check, status, expected, found, excerpt, score }) {
  const reason = [expected, found].filter(Boolean).join(": ");
  return element(
    "li",
    "",
    element("span", status, `${MARKS[status]} ${status} `),
    element("code", "", check),
    score !== undefined && ` score ${Number(score.toFixed(3))}`,
    reason && element("p", "", prose(reason)),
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

function answerView({ sample, checks }, text) {
  const calls = (sample.exchanges ?? []).map((call, at) =>
    folded(`Model call ${at + 1}: ${call.model}`, snippet(call.request), snippet(call.answer)),
  );
  return [
    snippet(answerText(sample) ? text : element("span", "quiet", "(empty answer)")),
    element("ul", "checks", checks.map(checkItem)),
    element("p", "quiet", sampleFacts(sample)),
    ...calls,
  ];
}

function sidesView(row) {
  const sides = [row.case.base, row.case.head];
  const shown = [...row.shown];
  const panes = sides.map(() => element("div", ""));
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
  function draw() {
    const answers = sides.map((side, which) => side?.answers[shown[which]]);
    const plain = answers.map((answer) => answer && answerText(answer.sample));
    const texts = answers.every(Boolean) ? markedWords(...plain) : plain;
    answers.forEach((answer, which) => {
      panes[which].replaceChildren(...(answer ? answerView(answer, texts[which]) : ["No answer."]));
      pickers[which].forEach((button, at) => (button.ariaPressed = at === shown[which]));
    });
  }
  draw();
  const column = (side, which) =>
    side &&
    element(
      "section",
      "",
      element("h3", "", joined([sides[0] && sideNames[which], side.model, `passed ${side.passed}/${side.total}`])),
      pickers[which].length > 1 && element("div", "samples", pickers[which]),
      panes[which],
      side.question && folded("What was asked", snippet(side.question)),
    );
  return element("div", "sides", sides.map(column));
}

function caseBody(row) {
  const { path, line, model, reason, vars = {} } = row.case;
  return element(
    "div",
    "body",
    element("p", "quiet", joined([`${path}:${line}`, model])),
    reason && snippet(reason),
    Object.entries(vars).map(([name, value]) => element("p", "", `${name}: `, element("code", "", asText(value)))),
    sidesView(row),
  );
}

function caseView(row) {
  const { title, tone } = kinds[row.kind];
  const where = ["suite", "model"].map((field) => byId(field).length > 2 && row.case[field]);
  const summary = element(
    "summary",
    "",
    element("span", `kind ${tone}`, title),
    element("strong", "", row.case.name),
    element("span", "quiet", prose(joined([...where, ...row.notes]))),
  );
  const view = element("details", "case", summary);
  view.addEventListener("toggle", () => view.append(caseBody(row)), { once: true });
  return view;
}

function searchText({ case: { name, suite, model, reason, vars = {}, base, head }, notes }) {
  const answers = [base, head].flatMap((side) => side?.answers ?? []);
  const said = answers.flatMap(({ sample, checks }) => [
    answerText(sample),
    ...checks.flatMap((result) => [result.check, result.found]),
  ]);
  const texts = new Set([name, suite, model, reason, ...notes, ...Object.values(vars).map(asText), ...said]);
  return [...texts].join("\n").toLowerCase();
}

function showMore() {
  const list = byId("cases");
  const added = matching.slice(list.childElementCount, list.childElementCount + PAGE).map(caseView);
  list.append(...added);
  const [shown, found, all] = [list.childElementCount, matching.length, rows.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = joined([`${found} of ${all} cases`, shown !== found && `the first ${shown} shown`]);
  byId("more").hidden = shown === found;
  return added;
}

function applyFilters() {
  const kind = new FormData(filters).get("kind");
  const [suite, model] = [byId("suite").value, byId("model").value];
  const words = byId("search").value.toLowerCase().match(/\S+/g) ?? [];
  matching = rows.filter(
    (row) =>
      (!kind || row.kind === kind) &&
      (!suite || row.case.suite === suite) &&
      (!model || row.case.model === model) &&
      words.every((word) => (row.text ??= searchText(row)).includes(word)),
  );
  byId("cases").replaceChildren();
  const [first] = showMore();
  if (first && (matching.length === 1 || matching[0].case.blocks)) first.open = true;
}

filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
byId("more").onclick = () => showMore()[0].firstChild.focus();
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
applyFilters();
