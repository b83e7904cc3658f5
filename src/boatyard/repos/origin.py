"""The `origin` that a sandbox fetches from. The host fetches with its own identity, and serves its copy."""

import re
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Mapping

from boatyard.errors import Forbidden, Invalid, NotFound, TooLarge
from boatyard.repos.cache import SourceCache

MAX_REQUEST_BYTES = 16 << 20


async def answer(
    sources: Mapping[str, SourceCache], path: str, body: AsyncIterable[bytes], *, gzipped: bool
) -> tuple[str, AsyncIterable[bytes]]:
    request = bytearray()
    async for data in body:
        request += data
        if len(request) > MAX_REQUEST_BYTES:
            raise TooLarge(f"A request to origin may be at most {MAX_REQUEST_BYTES >> 20} MB.")
    if "git-receive-pack" in path:
        raise Forbidden("A sandbox cannot push. Its work is published to the session's branch when the turn ends.")
    asked = re.fullmatch(r"/([\w-]+)\.git/(info/refs\?service=)?git-upload-pack", path)
    if not asked or asked[1] not in sources:
        raise NotFound("Origin serves only this session's repository, and only to git fetch.")
    if asked[2]:
        return "application/x-git-upload-pack-advertisement", _once(await sources[asked[1]].advertise())
    try:
        wanted = zlib.decompressobj(wbits=31).decompress(request, MAX_REQUEST_BYTES) if gzipped else bytes(request)
    except zlib.error:
        raise Invalid("The request is not valid gzip.") from None
    return "application/x-git-upload-pack-result", await sources[asked[1]].upload(wanted)


async def _once(data: bytes) -> AsyncIterator[bytes]:
    yield data
