"""What all entries share."""

from typing import Any

from msgspec import Struct

Json = dict[str, Any]


class Tagged(Struct, tag_field="type", omit_defaults=True, frozen=True, kw_only=True):
    """An entry. Tags and field names are the stored format: add fields only with a default."""
