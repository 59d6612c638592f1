"""JavaScript in an embedded engine, which has no files, network or environment, and limited time and memory."""

import json
import threading
from typing import Any

from promptci.core.errors import Unanswered

_SECONDS = 2.0
_SECONDS_AFTER_A_TIMEOUT = 0.05
"""So that an endless loop does not cost two seconds for each of a thousand answers."""
_BYTES = 256 << 20
_MOST_JOBS = 100_000

# Code may catch the error for a name that only Node has, and go on to a wrong result. So each use is noted.
_PRELUDE = """(() => {
  const compiled = new Map(), {parse, stringify} = JSON;
  let lacked, outcome;
  const lack = (owner, names) => names.split(" ").forEach(name => Object.defineProperty(owner, name, {
    configurable: true,
    get() { lacked = name; throw new ReferenceError(name + " is not defined"); },
    set(value) { Object.defineProperty(owner, name, {value, writable: true}); },
  }));
  lack(globalThis, "require process fetch Buffer Intl URL URLSearchParams TextEncoder TextDecoder crypto setTimeout");
  globalThis.structuredClone = value => parse(stringify(value));
  globalThis.console = new Proxy({}, {get: () => () => {}});
  const fail = error => { outcome = {threw: String(error)}; };
  return question => {
    if (question) try {
      lacked = outcome = undefined;
      const [body, output, context] = parse(question);
      if (!compiled.has(body)) compiled.set(body, new Function("output", "context", body));
      if (context?.providerResponse) {
        lack(context, "logProbs trace provider");
        lack(context.providerResponse, "raw logProbs guardrails");
      }
      const value = output === undefined ? null : compiled.get(body)(output, context);
      if (value instanceof Promise) value.then(value => { outcome = {value}; }, fail); else outcome = {value};
    } catch (error) { fail(error); }
    return stringify(lacked ? {lacked} : outcome);
  };
})()"""

_engines = threading.local()
_timed_out: set[str] = set()


class Threw(Exception):
    """The code raised an exception, or does not parse."""


def run(body: str, output: Any, context: Any = None) -> Any:
    """Calls a function with this body and these two parameters. Data goes in and out as JSON. Raises `Unanswered`."""
    return _ask(body, output, context)


def syntax_error(body: str) -> str | None:
    try:
        _ask(body)
    except Threw as error:
        return str(error)
    return None


def _ask(body: str, *arguments: Any) -> Any:
    import quickjs

    if not vars(_engines):
        _engines.engine = quickjs.Context()
        _engines.engine.set_memory_limit(_BYTES)
        _engines.ask = _engines.engine.eval(_PRELUDE)
    _engines.engine.set_time_limit(_SECONDS_AFTER_A_TIMEOUT if body in _timed_out else _SECONDS)
    try:
        reply = _engines.ask(json.dumps([body, *arguments]))
        for _ in range(_MOST_JOBS):
            if reply or not _engines.engine.execute_pending_job():
                break
            reply = _engines.ask()
        outcome = json.loads(reply or '{"threw": "InternalError: its promise never settled"}')
    except (quickjs.JSException, MemoryError) as error:
        outcome = {"threw": str(error).partition("\n")[0] or "null"}
    if lacked := outcome.get("lacked"):
        message = f"the JavaScript uses `{lacked}`, which promptci's engine lacks"
        raise Unanswered("rejected", f"{message}; run promptfoo itself as a `test_command`")
    if (threw := outcome.get("threw")) is None:
        return outcome.get("value")
    if threw.startswith("InternalError") or threw == "null":  # The engine throws null if it has no memory for more.
        vars(_engines).clear()
        _timed_out.add(body)
        limits = f"{_SECONDS:g} s and {_BYTES >> 20} MiB"
        raise Unanswered("rejected", f"the JavaScript did not finish within {limits} ({threw})")
    raise Threw(threw)


def parse(text: str) -> Any:
    """As `JSON.parse`, to which `1.0` is `1` and `NaN` is a fault. Raises `ValueError`."""
    try:
        return json.loads(text, parse_float=lambda digits: plain(float(digits)), parse_constant=int)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def plain(value: Any) -> Any:
    """With whole numbers as JavaScript writes them."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value


def stringify(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def as_string(value: Any) -> str:
    """As `String(value)`."""
    return value if isinstance(value, str) else str(run("return String(output)", value))
