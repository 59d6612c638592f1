"""`promptci models`: the list, and the rewriting of aliases."""

import asyncio
import codecs
from collections.abc import Iterator, Mapping
from datetime import date

from msgspec import Struct

from promptci.app.pinning import files_naming, mentions, models_in_use, retirement_notices
from promptci.app.planning import plan_head
from promptci.app.repository import Repo, open_repo
from promptci.core.request import Model
from promptci.providers.lifecycle import Kind, Lifecycle, pinned_id
from promptci.providers.lifecycle_lookup import look_up
from promptci.providers.prices import Prices


class ListedModel(Struct, frozen=True, kw_only=True):
    model: str
    kind: Kind
    resolves_to: str | None
    input_price: float | None
    output_price: float | None
    """Dollars for a million tokens."""
    retires: date | None
    retired: bool
    source: str
    suites: list[str]


class Listing(Struct, frozen=True):
    models: list[ListedModel]
    notices: list[str]


def list_models(repo: Repo, pin: bool) -> Listing:
    """With `pin`, the list shows the models as they were before."""
    users = _in_use(repo)
    lifecycles = asyncio.run(look_up(users, repo.environ))
    prices = Prices(repo.config.prices)
    rows = []
    for model, known in lifecycles.items():
        rates = prices.rates(model)
        rows.append(
            ListedModel(
                model=model.id,
                kind=known.kind,
                resolves_to=pinned_id(model, known),
                input_price=rates.input if rates else None,
                output_price=rates.output if rates else None,
                retires=known.retires,
                retired=known.retired,
                source=known.source,
                suites=users[model],
            )
        )
    notices = list(retirement_notices(lifecycles).values())
    aliases = {model: known for model, known in lifecycles.items() if known.kind == "alias"}
    if pin:
        notices += list(_pin(repo, aliases, users)) or ["There is no alias to pin."]
    elif any(known.resolves_to for known in aliases.values()):
        notices.append("An alias can move with no commit. `promptci models --pin` writes the ids that they stand for.")
    return repo.redactor.data(Listing(rows, notices))


def _in_use(repo: Repo) -> dict[Model, list[str]]:
    return models_in_use(pair.case for pair in plan_head(repo, "check").pairs)


def _pin(repo: Repo, aliases: Mapping[Model, Lifecycle], users: Mapping[Model, list[str]]) -> Iterator[str]:
    """Only the ids change: comments, quotes, line ends and a byte-order mark stay."""
    new_ids = {model.id: pinned for model, known in aliases.items() if (pinned := pinned_id(model, known))}
    for path in files_naming(aliases, users, repo.tree):
        data = repo.tree.read(path)
        text = data.decode("utf-8-sig")
        found = [m for m in mentions(path, text) if m.model_id in new_ids and m.model_id in text[m.start : m.end]]
        for mention in reversed(found):
            before, _, after = text[mention.start : mention.end].rpartition(mention.model_id)
            text = text[: mention.start] + before + new_ids[mention.model_id] + after + text[mention.end :]
        if found:
            (repo.root / path).write_bytes(text.encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"))
        for mention in found:
            yield f"{mention.place}: {mention.model_id} is now {new_ids[mention.model_id]}"
    for model_id in sorted(new_ids.keys() & repo.config.prices.keys()):
        yield f"Your price for {model_id} in promptci.yaml now needs the key {new_ids[model_id]}."
    # A dataset can name a model too, so the suites are read again to see what is left.
    with open_repo(repo.options, repo.environ) as rewritten:
        for model in filter(aliases.__contains__, _in_use(rewritten) if aliases else ()):
            yield f"{model.id} is still in use. Write {new_ids.get(model.id, 'the id of a snapshot')} in its place."
