"""Prints part of a web page as text. Arguments: the address, and the character to start from.

It runs as a command, so the proxy's rules hold for it as for any other. It exits with 75 if a retry may help.
"""

import re
import sys
from html.parser import HTMLParser
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import quote, urljoin
from urllib.request import Request, urlopen

MAX_BYTES, SHOWN_BYTES, TRY_AGAIN = 10 << 20, 15_000, 75
HIDDEN = {"script", "style", "svg", "template", "noscript"}
BREAKS = {"p", "div", "br", "tr", "pre", "table", "section", "title", "dt", "dd", "blockquote"}
MARKS = {**{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)}, "li": "\n- ", "td": " | ", "th": " | "}


class PlainText(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._url, self._link, self._hidden, self._verbatim = url, "", 0, 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden += tag in HIDDEN
        self._verbatim += tag == "pre"
        self._link = dict(attrs).get("href") or "" if tag == "a" else self._link
        self.pieces.append(MARKS.get(tag, "\n" * (tag in BREAKS)))

    def handle_endtag(self, tag: str) -> None:
        self._hidden -= tag in HIDDEN and self._hidden > 0
        self._verbatim -= tag == "pre" and self._verbatim > 0
        if tag == "a" and self._link and not self._link.startswith(("#", "javascript:")):
            self.pieces.append(f" ({urljoin(self._url, self._link)})")
        self.pieces.append("\n" * (tag in BREAKS or bool(re.fullmatch(r"h\d", tag))))

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(data if self._verbatim else re.sub(r"\s+", " ", data))


def page(url: str) -> str:
    headers = {"Accept": "text/markdown, text/html;q=0.9, */*;q=0.8", "User-Agent": "Boatyard"}
    with urlopen(Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers=headers), timeout=30) as response:
        data, kind = response.read(MAX_BYTES), response.headers.get_content_type()
        text: str = data.decode(response.headers.get_content_charset() or "utf-8", "replace")
    if "\0" in text[:1000]:
        sys.exit(f"That is {kind}, not text. Download it with curl.")
    if "html" not in kind:
        return text
    parser = PlainText(response.url)
    parser.feed(text)
    parser.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(parser.pieces)).strip()


if __name__ == "__main__":
    try:
        whole, start = page(sys.argv[1]), int(sys.argv[2])
    except (OSError, HTTPException, ValueError, LookupError) as error:
        print(error, file=sys.stderr)
        passing = (
            error.code in (408, 429, 500, 502, 503, 504) if isinstance(error, HTTPError) else isinstance(error, OSError)
        )
        sys.exit(TRY_AGAIN if passing else 1)
    shown = whole[start : start + SHOWN_BYTES].encode()[:SHOWN_BYTES].decode(errors="ignore")
    print(
        shown
        + f"\n[{len(whole):,} characters in all; go on with offset={start + len(shown)}]"
        * (start + len(shown) < len(whole))
    )
