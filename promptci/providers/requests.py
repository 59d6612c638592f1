"""Turn a body into a `Request`, with its digest and the most that it can be billed."""

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import Api, Model, Request
from promptci.providers.bounds import Body, encode_body, media_in, text_bound
from promptci.providers.counting import has_counter
from promptci.providers.hosts import is_from_table
from promptci.providers.protocols import ALL_FIELDS, PROTOCOLS
from promptci.support.digest import digest_bytes
from promptci.support.problems import Invalid


def make_request(model: Model, api: Api, body: Body, keep_reply: bool = False) -> Request:
    """Every request is made here, a suite's or a program's. Raises `Invalid` if its cost cannot be bounded."""
    endpoint = model.endpoint
    try:
        wire = encode_body(dict(sorted(body.items())))
    except UnicodeEncodeError:
        raise Invalid("the request holds half of a surrogate pair", "write the whole character") from None
    media = media_in(model, body, ALL_FIELDS)
    if media.has_pdf and (api == "chat" or not has_counter(model, api)):
        step = "use Claude at `anthropic`, or the Responses API at `openai`, or send its text"
        raise Invalid(f"{model.id} cannot count a PDF's tokens, so the request's cost cannot be bounded", step)
    text_tokens = text_bound(wire) - media.size + media.tokens + endpoint.token_margin
    input_tokens, output_tokens = PROTOCOLS[api].bound(model, body, text_tokens, ALL_FIELDS)
    if input_tokens + output_tokens > MAX_AMOUNT:
        raise Invalid(f"the request could be billed more than {MAX_AMOUNT:,} tokens", "lower `max_tokens` or `n`")
    # A built-in provider's URL comes from the environment. Leaving it out keeps digests alike on every machine.
    address: object = (endpoint.base_url, endpoint.headers, endpoint.options)
    if endpoint.built_in:  # Several providers in the table may serve a model under the same name.
        address = (endpoint.name, endpoint.headers) if is_from_table(endpoint) else endpoint.headers or None
    return Request(
        model=model,
        api=api,
        body=body,
        digest=digest_bytes(encode_body((endpoint.client, address, api, keep_reply)) + wire),
        max_input_tokens=input_tokens,
        max_output_tokens=output_tokens,
        media_tokens=media.tokens,
        has_pdf=media.has_pdf,
        keep_reply=keep_reply,
    )
