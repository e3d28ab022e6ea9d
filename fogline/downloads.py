"""Files fetched once into the user's cache, and checked."""

import hashlib
import os
import shutil
import sys
import urllib.request
from http.client import HTTPException, IncompleteRead
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from .errors import FoglineError
from .files import atomic

SECONDS_OF_SILENCE = 60


def download(url: str, checksum: str | None) -> Path:
    """The cached copy of `url`, under its own file name. `checksum` is "md5:..." or "sha256:..."."""
    cache = Path(os.environ.get("FOGLINE_CACHE") or Path.home() / ".cache" / "fogline")
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    path = cache / hashlib.sha256(url.encode()).hexdigest()[:16] / name
    if path.is_file() and _matches(path, checksum):
        return path
    print(f"Downloading {url}", file=sys.stderr, flush=True)
    remedy = f"Check the connection and try again, or fetch it yourself and save it as {path}."
    try:
        with atomic(path) as partial:
            with urllib.request.urlopen(url, timeout=SECONDS_OF_SILENCE) as response, partial.open("wb") as file:
                shutil.copyfileobj(response, file)
                if file.tell() < int(response.headers.get("Content-Length", 0)):
                    raise IncompleteRead(b"")
            if not _matches(partial, checksum):
                raise FoglineError(f"The download of {url} does not have the checksum {checksum}. {remedy}")
    except IncompleteRead as error:
        raise FoglineError(f"The download of {url} was cut short. {remedy}") from error
    except (OSError, HTTPException) as error:
        raise FoglineError(f"The download of {url} failed: {error}. {remedy}") from error
    return path


def _matches(path: Path, checksum: str | None) -> bool:
    if checksum is None:
        return True
    algorithm, expected = checksum.lower().split(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected
