"""Hashes of content that are the same on every machine. Stored files rely on them, so they must not change."""

import hashlib

import msgspec

canonical_json = msgspec.json.Encoder(order="deterministic", enc_hook=str).encode


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest(*parts: object) -> str:
    """The same for equal data, whatever the order of its keys."""
    return digest_bytes(canonical_json(parts))
