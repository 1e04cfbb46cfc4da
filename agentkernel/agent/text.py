"""Measuring and shortening text, with no tokenizer at hand."""

import hashlib

import msgspec

_DIGITS = b"0123456789"


def sendable(text: str) -> str:
    """The text without lone surrogates, which neither a request nor the log can hold."""
    return text.encode(errors="replace").decode()


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]


def tokens(value: object) -> int:
    """A high estimate for text or JSON: three bytes a token, and a token for each digit."""
    data = msgspec.json.encode(value)
    others = len(data.translate(None, _DIGITS))
    return len(data) - others + others // 3 + 1


def clip(text: str, limit: int) -> str:
    """The text, or as much of its head and tail as fits in `limit` tokens."""
    clipped, kept = text, len(text)
    while kept and (size := tokens(clipped)) > limit:
        kept = max(0, min(kept - 2, kept * limit // size))
        head, tail = text[: kept - kept // 2], text[len(text) - kept // 2 :]
        clipped = f"{head}[… {len(text) - kept} characters left out …]{tail}"
    return clipped


def share(texts: list[str], limit: int) -> list[str]:
    """Fit texts in `limit` tokens together, by clipping the longest."""
    sizes = sorted(map(tokens, texts))
    for index, size in enumerate(sizes):
        each = limit // (len(sizes) - index)
        if size > each:
            return [clip(text, max(each, 30)) for text in texts]
        limit -= size
    return texts
