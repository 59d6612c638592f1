// Marks in text: what differs between two answers, and what a search found.
const MOST_MATCHED = 4_000_000; // Pairs of words. Past this, only runs of LONG_RUN words are matched.
const LONG_RUN = 8;
const GAP = " … "; // Stands for the middle of a long answer in a drift baseline.
const ANCHOR = 30;
// A word with one space after it. Other white space, punctuation, and a character of an unspaced script stand alone.
const WORD = /(?:[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]\p{M}*|[[\p{L}\p{M}\p{N}_]--[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]]+|\S) ?|\s+/gv;
const SPACE_MARKS = { " ": "·", "\t": "→", "\n": "↵\n", "\r": "␍" };

// Pairs of positions in the two lists, in order: their longest common subsequence.
function closestMatches(old, now) {
  const longest = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      longest[i][j] = old[i] === now[j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < old.length && j < now.length; ) {
    if (old[i] === now[j]) pairs.push([i++, j++]);
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return pairs;
}

// The same in one pass: from each change, on to the nearest place where the texts meet again.
function quickMatches(old, now) {
  const run = (words, at) => words.slice(at, at + LONG_RUN).join(" ");
  const places = Map.groupBy(old.keys(), (at) => run(old, at));
  const pairs = [];
  for (let i = 0, j = 0; j < now.length; j++) {
    const found = places.get(run(now, j))?.find((at) => at >= i);
    if (found === undefined) continue;
    for (i = found; j < now.length && old[i] === now[j]; ) pairs.push([i++, j++]);
    j--;
  }
  return pairs;
}

// For each list of words, whether each is in the other too.
function sharedWords(lists) {
  const [old, now] = lists.map((words) => words.map((word) => word.replace(/(?<=\S) $/, "")));
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + end < most && old.at(-1 - end) === now.at(-1 - end)) end++;
  const shared = lists.map((words) => words.map((_, at) => at < start || at >= words.length - end));
  const middles = [old, now].map((words) => words.slice(start, words.length - end));
  const match = middles[0].length * middles[1].length > MOST_MATCHED ? quickMatches : closestMatches;
  for (const [i, j] of match(...middles)) shared[0][start + i] = shared[1][start + j] = true;
  // If only single spaces differ, as when JSON is made compact, they are the change.
  if (start === old.length && start === now.length) return lists.map((words) => words.map((_, at) => lists[0][at] === lists[1][at]));
  return shared;
}

// A change that could not be seen is spelled out.
function spelledOut(text) {
  const unseen = /[\s\p{Default_Ignorable_Code_Point}]/gu;
  if (text.replace(unseen, "")) return text;
  return text.replace(unseen, (sign) => SPACE_MARKS[sign] ?? `\\u${sign.codePointAt(0).toString(16).padStart(4, "0")}`);
}

// Each text as nodes, with what the other lacks marked.
function markedWords(before, after) {
  const lists = [before, after].map((text) => text.match(WORD) ?? []);
  return sharedWords(lists).map((shared, side) => {
    const runs = [];
    lists[side].forEach((word, at) => (at && shared[at] === shared[at - 1] ? (runs.at(-1)[1] += word) : runs.push([shared[at], word])));
    return runs.flatMap(([same, text]) => {
      const marked = text.replace(/(?<=\S) $/, "");
      return same ? text : [element(side ? "ins" : "del", "", spelledOut(marked)), text.slice(marked.length)];
    });
  });
}

// Nothing is known of the middle that a baseline left out, so today's is not marked.
function markedEnds(kept, text) {
  for (const { index } of kept.matchAll(GAP)) {
    const [start, end] = [kept.slice(0, index), kept.slice(index + GAP.length)];
    const anchor = text.indexOf(start.slice(-ANCHOR));
    const left = text.startsWith(start) ? index : anchor < 0 ? text.length : anchor + Math.min(index, ANCHOR);
    const right = text.endsWith(end) ? text.length - end.length : text.lastIndexOf(end.slice(0, ANCHOR));
    if (right <= left || text.startsWith(GAP, left)) continue;
    const [first, last] = [markedWords(start, text.slice(0, left)), markedWords(end, text.slice(right))];
    const middles = [element("em", "quiet", " … (the baseline keeps only the two ends) … "), text.slice(left, right)];
    return middles.map((middle, side) => [...first[side], middle, ...last[side]]);
  }
  return markedWords(kept, text);
}

function markFound(root, words) {
  if (!words.length) return;
  const found = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes.filter(({ parentElement }) => parentElement.closest(".searched") && !parentElement.closest("mark"))) {
    node.replaceWith(...node.data.split(found).map((piece, at) => (at % 2 ? element("mark", "", piece) : piece)));
  }
}
