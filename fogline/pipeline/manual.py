"""`docs/settings.md`, written from the model of the settings."""

import json
from collections.abc import Iterator
from typing import get_origin

from pydantic import BaseModel

from .params import group_of
from .settings import Params

INTRODUCTION = """\
# Settings

Every setting is in a workspace's `params.yaml`. Edit the file, or pass `--set KEY=VALUE` to `fogline init`, `plan` or
`run`. The value is YAML: `--set 'compare=[baseline,synt]'`. A range may be one number. The defaults are those of the
`cpu` profile.

`make generated` writes this page from `fogline/pipeline/settings.py`.
"""


def _sections(group: type[BaseModel], key: str, seen: dict[type[BaseModel], str]) -> Iterator[str]:
    seen[group] = key
    rows, below = [], []
    for name, field in group.model_fields.items():
        inner = group_of(field.annotation)
        if inner:
            below.append((inner, f"{key}.{name}".strip(".") + ".NAME" * (get_origin(field.annotation) is dict)))
        if field.description:
            default = "" if field.is_required() else f"`{json.dumps(field.default)}`"
            rows.append(f"| `{name}` | {default} | {field.description} |")
    if rows:
        yield "\n".join(
            [f"## `{key}`" if key else "## Top level", "", "| Setting | Default | Meaning |", "|---|---|---|", *rows]
        )
    for inner, inner_key in below:
        if inner in seen:
            yield f"`{inner_key}` takes the settings of `{seen[inner]}`."
        else:
            yield from _sections(inner, inner_key, seen)


def settings_page() -> str:
    return INTRODUCTION + "\n" + "\n\n".join(_sections(Params, "", {})) + "\n"


if __name__ == "__main__":
    print(settings_page(), end="")
