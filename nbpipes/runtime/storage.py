"""Bytes under a root: a private local folder, or any fsspec URL."""

import mmap
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from .errors import StoreError
from .record import Chunk, digest_of


class Storage(ABC):
    remote: bool

    @abstractmethod
    def locate(self, path: str) -> str:
        """The path or URL to show to people."""

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def open_chunks(self, path: str) -> Callable[[Chunk], memoryview]:
        """Gives chunks of the file as memory that this process may write to."""

    @abstractmethod
    def holds(self, path: str, chunk: Chunk, data: memoryview) -> bool: ...

    @abstractmethod
    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all."""

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def remove(self, path: str) -> None: ...

    def read_many(self, paths: Iterable[str]) -> list[bytes | None]:
        return [self.read(path) for path in paths]

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)


class LocalStorage(Storage):
    remote = False

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = root.stat()
        if status.st_uid != os.getuid():
            raise StoreError(
                f"The store {root} belongs to another user, and loading values runs code.\n"
                "  Fix: name a folder of your own with `%pipeline --store` or NBPIPES_STORE."
            )

    def locate(self, path: str) -> str:
        return str(self.root / path)

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open_chunks(self, path: str) -> Callable[[Chunk], memoryview]:
        # Mapped copy-on-write: pages load when touched, and writes stay in this process.
        with open(self.root / path, "rb") as file:
            pages = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return lambda chunk: pages[chunk.offset : chunk.offset + chunk.size]

    def holds(self, path: str, chunk: Chunk, data: memoryview) -> bool:
        piece = 1 << 18  # small enough to stay in the processor's cache
        with open(self.root / path, "rb", buffering=0) as file:
            file.seek(chunk.offset)
            parts = (data[start : start + piece] for start in range(0, chunk.size, piece))
            return all(file.read(len(part)).startswith(part) for part in parts)

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        target = self.root / path
        self.make_folder(target.parent)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with open(draft, "wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def make_folder(self, folder: Path) -> None:
        # The user may have named a folder that others can read, so ours inside it are private.
        if not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)

    def names(self, folder: str) -> list[str]:
        try:
            return [name for name in os.listdir(self.root / folder) if not name.startswith(".")]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def remove(self, path: str) -> None:
        target = self.root / path
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)


class RemoteStorage(Storage):
    remote = True

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        import fsspec

        self._fs, self._root = fsspec.url_to_fs(url, use_listings_cache=False, **options)

    def _at(self, path: str) -> str:
        return f"{self._root.rstrip('/')}/{path}"

    def locate(self, path: str) -> str:
        return str(self._fs.unstrip_protocol(self._at(path)))

    def read(self, path: str) -> bytes | None:
        try:
            return bytes(self._fs.cat_file(self._at(path)))
        except FileNotFoundError:
            return None

    def read_many(self, paths: Iterable[str]) -> list[bytes | None]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.read, paths))

    def open_chunks(self, path: str) -> Callable[[Chunk], memoryview]:
        return partial(self._download, path)

    def holds(self, path: str, chunk: Chunk, data: memoryview) -> bool:
        return digest_of(data) == chunk.digest

    def _download(self, path: str, chunk: Chunk) -> memoryview:
        data = memoryview(bytearray(chunk.size))
        piece = 64 << 20
        for start in range(0, chunk.size, piece):
            end = min(start + piece, chunk.size)
            got = self._fs.cat_file(self._at(path), chunk.offset + start, chunk.offset + end)
            data[start : start + len(got)] = got
        if digest_of(data) != chunk.digest:
            raise StoreError(
                f"{self.locate(path)} is not what its task stored, so it was not loaded.\n"
                "  Fix: find out who else writes to the store, then clear the task that wrote it."
            )
        return data

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        # Digests guard against half-written files where the file system has no atomic upload.
        with suppress(OSError):
            if "s3" not in self._fs.protocol:  # there it would try to create the bucket
                self._fs.makedirs(self._at(path).rpartition("/")[0], exist_ok=True)
        with self._fs.open(self._at(path), "wb") as file:
            yield file

    def names(self, folder: str) -> list[str]:
        try:
            paths = self._fs.ls(self._at(folder), detail=False)
        except FileNotFoundError:
            return []
        return [path.rstrip("/").rpartition("/")[2] for path in paths]

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._fs.rm(self._at(path), recursive=True)
