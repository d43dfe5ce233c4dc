"""What `files.py` does for paths on object stores, with the meaning it has for local ones."""

import errno
import io
import os
import posixpath
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from itertools import groupby
from typing import IO, Any, BinaryIO, cast

from apache_beam.options.pipeline_options import PipelineOptions

from recordmill.compat.beam import set_storage_options, storage_options
from recordmill.schemas.errors import DataError, UsageError, printable, to_install
from recordmill.schemas.manifest import Checksum
from recordmill.storage.clients import STORES, UPLOAD_CHUNK, Store, bucket_and_key
from recordmill.storage.globs import leads_to
from recordmill.storage.protocol import FileInfo
from recordmill.storage.range_reader import RangeReader

PARALLEL_REQUESTS = 32
WILDCARD = re.compile(r"[*?[]")
CONNECTING = threading.Lock()
SEND_LATER = ContextVar[Callable[..., None] | None]("send_later", default=None)


class RequestFailed(DataError):
    """The fault lies with the store or the way to it, so a job's staged work is still good."""


def configure(options: PipelineOptions) -> None:
    """Use these endpoints and credentials from now on. Beam does the same in each worker."""
    set_storage_options(options)


def store_of(path: str) -> Store:
    scheme = path.split("://")[0]
    if scheme not in STORES or not bucket_and_key(path)[0]:
        raise UsageError(
            f"{printable(path)} is not a path that recordmill can open. "
            "Give a local path, gs://BUCKET/... or s3://BUCKET/..."
        )
    with CONNECTING:
        return connect(scheme, storage_options())


@lru_cache(maxsize=4)
def connect(scheme: str, options: PipelineOptions | None) -> Store:
    try:
        return STORES[scheme](options or PipelineOptions([]))
    except ImportError:
        raise UsageError(
            f"{scheme}:// paths need a library that is not installed. "
            + to_install(STORES[scheme].extra)
        ) from None
    except Exception as error:
        raise UsageError(f"The settings for {scheme}:// paths are wrong: {error}") from None


def disconnect() -> None:
    """A forked child would share its parent's connections, and any lock that was held."""
    global CONNECTING
    CONNECTING = threading.Lock()
    connect.cache_clear()


os.register_at_fork(after_in_child=disconnect)


@contextmanager
def requests_for(path: str, action: str) -> Iterator[Store]:
    """The store that holds `path`. Whatever its client raises is put in the user's terms."""
    store = store_of(path)
    try:
        yield store
    except Exception as error:
        status = store.status_of(error)
        if status == 404 and action == "read":
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
        if status == 404:
            cause = f"there is no bucket {bucket_and_key(path)[0]}. Check its name, or create it"
        elif status in (401, 403):
            cause = f"access was denied ({error}). {store.credentials_hint}, and check the rights"
        else:
            cause = f"{str(error).rstrip('.')}. Check the path and the network, then run again"
        raise RequestFailed(printable(f"Cannot {action} {path}: {cause}.")) from None


def read_range(path: str, start: int, stop: int) -> bytes:
    with requests_for(path, "read") as store:
        content = store.download(path, start, stop)
    if len(content) != stop - start:
        raise DataError(f"{path} changed while it was being read. Run again.")
    return content


def open_file(path: str) -> BinaryIO:
    if found := info(path):
        return open_listed(found)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def open_listed(file: FileInfo, wanted: range = range(0)) -> BinaryIO:
    return io.BufferedReader(RangeReader(file, read_range, wanted))


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Nothing is sent until the file is complete, so a failure leaves no object."""
    with ExitStack() as stack:
        yield cast(BinaryIO, file := stack.enter_context(new_spool()))
        if (later := SEND_LATER.get()) is None:
            upload(path, file)
        else:
            later(path, file, stack.pop_all())


def new_spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(2 * UPLOAD_CHUNK)


def upload(path: str, file: IO[bytes]) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    with requests_for(path, "write") as store:
        store.upload(path, file, size)


@contextmanager
def sending_meanwhile() -> Iterator[None]:
    """Inside it, `create` does not wait. At its end, all that was created is in the store."""

    def send(path: str, file: IO[bytes], closing: ExitStack) -> None:
        with closing:
            upload(path, file)

    sent: list[Future[None]] = []
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        token = SEND_LATER.set(lambda *given: sent.append(pool.submit(send, *given)))
        try:
            yield
        finally:
            SEND_LATER.reset(token)
    for each in sent:
        each.result()


def info(path: str) -> FileInfo | None:
    with suppress(FileNotFoundError), requests_for(path, "read") as store:
        if bucket_and_key(path)[1] and not path.endswith("/"):
            return store.info(path)
    return None


def stored_checksum(path: str) -> Checksum | None:
    with requests_for(path, "read") as store:
        return store.checksum(path)


def version_of(path: str) -> str | None:
    with suppress(FileNotFoundError), requests_for(path, "read") as store:
        return store.version(path)
    return None


def delete_version(path: str, version: str) -> None:
    """Delete an object, unless it is gone or has been written anew."""
    with requests_for(path, "delete") as store:
        try:
            store.delete_version(path, version)
        except Exception as error:
            if store.status_of(error) == 501:  # a store like S3 that knows no such condition
                store.delete([path])
            elif store.status_of(error) not in (404, 412):
                raise


def read_whole(path: str) -> bytes:
    with requests_for(path, "read") as store:
        return store.download_whole(path)


def replace_version(path: str, content: bytes, version: str | None) -> bool:
    """Write an object only if it has that version, or with none is absent. Say whether it was."""
    with requests_for(path, "write") as store:
        try:
            store.replace(path, content, version)
        except Exception as error:
            if store.status_of(error) in (409, 412) or (version and store.status_of(error) == 404):
                return False
            if store.status_of(error) != 501 and type(error).__name__ != "ParamValidationError":
                raise
        else:
            return True
    raise DataError(
        f"Cannot write {path}: partitions need conditional writes, which this store or this boto3 "
        "lacks. Upgrade that, or write each day as a dataset of its own."
    )


def starting_with(prefix: str) -> Iterator[FileInfo]:
    with requests_for(prefix, "list") as store:
        # Consoles and Hadoop mark a folder with an empty object whose name ends in a slash.
        yield from (file for file in store.below(prefix) if not file.path.endswith("/"))


def walk(folder: str) -> Iterator[FileInfo]:
    return starting_with(folder.rstrip("/") + "/")


def glob(pattern: str) -> Iterator[FileInfo]:
    # The longest leading part that exists is taken as it is, brackets and all.
    folder = posixpath.dirname(pattern) if bucket_and_key(pattern)[1] else pattern.rstrip("/")
    while WILDCARD.search(bucket_and_key(folder)[1]) and not next(walk(folder), None):
        folder = posixpath.dirname(folder)
    rest = pattern[len(folder) + 1 :]
    parts = ["*"] if rest == "**" else [part for part in rest.split("/") if part]
    for file in starting_with(f"{folder}/{WILDCARD.split(rest)[0]}"):
        if leads_to(parts, file.path[len(folder) + 1 :].split("/")):
            yield file


def move(pairs: list[tuple[str, str]]) -> None:
    """Every copy is made before any source is deleted, so a repeat finishes what a crash left."""

    def copy(pair: tuple[str, str]) -> None:
        with requests_for(pair[1], "write") as store:
            try:
                store.copy(*pair)
            except Exception as error:
                if store.status_of(error) != 404 or info(pair[0]):
                    raise

    in_parallel(copy, pairs)
    delete([source for source, _ in pairs])


def delete(paths: list[str]) -> None:
    def delete_batch(batch: list[str]) -> None:
        with requests_for(batch[0], "delete") as store:
            store.delete(batch)

    for _, group in groupby(paths, key=lambda path: path.split("/")[:3]):
        bucket = list(group)
        size = store_of(bucket[0]).delete_limit
        in_parallel(delete_batch, (bucket[at : at + size] for at in range(0, len(bucket), size)))


def in_parallel(request: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, items))
