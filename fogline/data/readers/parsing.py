"""Text, JSON, XML and YAML files, read within limits. Every failure is a FileError."""

import json
import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ...images import FileError

MIB = 1 << 20
MAX_JSON_BYTES = 2048 * MIB  # BDD100K's largest file has 1.4 GiB
MAX_LIST_BYTES = 256 * MIB
MAX_SMALL_BYTES = 4 * MIB  # one image's labels, or settings
MAX_YAML_BYTES = MIB
MAX_YAML_DEPTH = 20


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if not path.is_file():
            raise FileError(path, "there is no such file", "Check the name, and the link if it is one.")
        if path.stat().st_size > limit:
            cause = f"it is over the limit of {limit // MIB} MiB for such a file"
            raise FileError(path, cause, "Check that it is the right file, or split it.")
        return path.read_bytes()
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror})", "Check its name and permissions.") from error


def read_text(path: Path, limit: int = MAX_SMALL_BYTES) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(path, "it is not UTF-8 text", "Save it as UTF-8.", line) from None
    if "\0" in text:
        raise FileError(path, "it holds zero bytes, which text does not", "Save it as UTF-8.")
    return text


def read_lines(path: Path, limit: int = MAX_SMALL_BYTES) -> list[tuple[int, str]]:
    """The lines that hold something, stripped, each with its number from 1."""
    lines = (line.strip() for line in read_text(path, limit).splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def read_json(path: Path, limit: int = MAX_JSON_BYTES) -> Any:
    data = read_bytes(path, limit)
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        cause = f"the JSON is cut off or damaged ({error.msg}: column {error.colno})"
        raise FileError(path, cause, "Export or copy it again.", error.lineno) from None
    except UnicodeDecodeError:
        raise FileError(path, "it is not UTF-8 text", "Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        cause = "the JSON is nested too deeply, or has a number of thousands of digits"
        raise FileError(path, cause, "Check that it is a label file.") from None


def read_xml(path: Path) -> Element:
    data = read_bytes(path, MAX_SMALL_BYTES)
    try:
        root: Element = ElementTree.fromstring(data.lstrip())
    except DefusedXmlException:
        raise FileError(path, "it declares XML entities, which are refused", "Remove its DOCTYPE.") from None
    except (ParseError, LookupError, ValueError) as error:
        cause = f"the XML is cut off or damaged ({error})"
        raise FileError(path, cause, "Export it again, as UTF-8.") from None
    return root


def read_yaml(path: Path) -> Any:
    """Lists, mappings and strings only: a class called `no` or `007` stays as written, and tags build nothing."""
    from ruamel.yaml import YAML, events
    from ruamel.yaml.error import YAMLError

    text = read_text(path, MAX_YAML_BYTES)
    try:
        depth = 0
        for event in YAML(typ="base", pure=True).parse(text):
            depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
            if isinstance(event, events.AliasEvent) or depth > MAX_YAML_DEPTH:
                cause = f"YAML aliases, and nesting over {MAX_YAML_DEPTH} deep, are refused"
                raise FileError(path, cause, "Write the values out plainly.", event.start_mark.line + 1)
        return YAML(typ="base", pure=True).load(text)
    except FileError:
        raise
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"it is not valid YAML ({getattr(error, 'problem', None) or error})"
        raise FileError(path, cause, "Correct it; indent with spaces.", mark.line + 1 if mark else None) from None


def peek(path: Path, size: int = 8192) -> bytes:
    """The start of a file, to tell its format by. Nothing if it cannot be read: its reader will say why."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""


def number(value: object) -> float | None:
    """A finite number, from one or from its text."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def numbers(values: object, count: int | None = None) -> list[float] | None:
    """A list of finite numbers, of length `count` if given."""
    if not isinstance(values, list) or count not in (None, len(values)):
        return None
    found = [result for value in values if (result := number(value)) is not None]
    return found if len(found) == len(values) else None


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """None where a tool wrote 0 or nothing."""
    size = numbers([width, height])
    return (size[0], size[1]) if size and min(size) > 0 else None


def is_true(value: object) -> bool:
    return number(value) not in (None, 0) or str(value).strip().lower() in ("true", "yes")


def mapping(value: object) -> dict[str, Any]:
    """`value` if it is a JSON object, else an empty one, whose missing keys the caller reports."""
    return value if isinstance(value, dict) else {}


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
