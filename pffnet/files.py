"""Reading typed text, and writing files without ever losing one."""

import csv
import hashlib
import json
import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, Self

from pffnet.errors import PffnetError

LEDGER = ".pffnet-written"


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes, without its BOM and with plain line ends."""
    try:
        if path.stat().st_size > limit:
            raise PffnetError(f"{path} is larger than the limit of {limit:,} bytes for such a file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise PffnetError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except OSError as error:
        raise PffnetError(f"{path} cannot be read: {error.strerror}.") from error


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(  # only with its own line end does it quote a lone CR
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in rows
    )
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines).encode(errors="backslashreplace")


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once the block has succeeded.

    `durable` waits for the disk first, so that a power cut leaves the old file or the new one.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise PffnetError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()


def write_atomic(path: Path, content: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


class Source(NamedTuple):
    """The file that an output is made from."""

    path: str = ""
    digest: str = ""  # older ledgers have none

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            return cls(str(path.resolve()), _digest(path) if path.is_file() else "")
        except OSError:  # whoever opens it says what is wrong
            return cls(str(path))


class OutputFolder:
    """A folder that pffnet shares with a user's own files.

    A hidden ledger lists the digest of each file written here. Only a file that still has such a
    digest is replaced, so a predicted mask that someone has corrected is safe too.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.written: list[str] = []  # by this object
        self._lock = threading.Lock()
        self._digests: dict[str, set[str]] = {}
        self._sources: dict[str, Source] = {}
        if (root / LEDGER).is_file():
            for line in (root / LEDGER).read_bytes().splitlines():
                if line.endswith(b'"]'):  # a killed job can leave half a line
                    self._remember(*json.loads(line))

    def names(self) -> list[str]:
        """All that was ever written here, relative to the folder."""
        return list(self._digests)

    def source_of(self, path: Path) -> str | None:
        """What `path` was last made from, if pffnet has written it."""
        source = self._sources.get(self._name(path))
        return source.path if source else None

    def made_from(self, path: Path, source: Source) -> bool:
        """Whether `path` exists and was last made from a file with this content, though it may be corrected since."""
        last = self._sources.get(self._name(path), Source())
        return path.is_file() and (last.digest == source.digest if last.digest else last.path == source.path)

    def owns(self, path: Path) -> bool:
        """Whether `path` exists just as pffnet wrote it."""
        digests = self._digests.get(self._name(path))
        return digests is not None and path.is_file() and _digest(path) in digests

    def check(self, path: Path) -> None:
        """Refuse a path that holds someone else's file."""
        if os.path.lexists(path) and not self.owns(path):
            raise PffnetError(
                f"{path} exists, and pffnet did not write it as it is now. Move it, or choose another --out."
            )

    @contextmanager
    def writing(self, path: Path, source: Source | None = None) -> Iterator[Path]:
        """Like `atomic`, for a path inside this folder."""
        self.check(path)
        with atomic(path, durable=False) as temporary:
            yield temporary
            # The ledger comes first, so that a kill never leaves a file of ours unaccounted for.
            entry = [self._name(path), _digest(temporary), *(source or Source())]
            with self._lock, (self.root / LEDGER).open("ab") as ledger:
                ledger.write(b"\n" + json.dumps(entry).encode())
                self._remember(*entry)
                self.written.append(entry[0])

    def write(self, path: Path, content: bytes, source: Source | None = None) -> None:
        with self.writing(path, source) as temporary:
            temporary.write_bytes(content)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _remember(self, name: str, digest: str, *source: str) -> None:
        self._digests.setdefault(name, set()).add(digest)
        self._sources[name] = Source(*source)


def write_output(path: Path, content: bytes) -> None:
    """Write one file among a user's own, unless it would replace one of theirs."""
    OutputFolder(path.parent).write(path, content)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
