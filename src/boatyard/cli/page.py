"""Writing to the terminal, with style."""

from rich.console import Console

from boatyard.cli.text import printable
from boatyard.events.types import Checked, Committed

SHOWN_FILES = 20


class Page:
    """Styled text that stays text: nothing in it is read as markup or as a terminal's escape code."""

    def __init__(self) -> None:
        self.console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._mid_line = False

    def write(self, text: str, style: str = "", indent: str = "") -> None:
        lines = printable(text).splitlines(keepends=True)
        indented = "".join(line if self._mid_line and not n else indent + line for n, line in enumerate(lines))
        self.console.out(indented, style=style or None, end="", highlight=False)
        self._mid_line = not indented.endswith("\n") if indented else self._mid_line

    def line(self, text: str = "", style: str = "", indent: str = "") -> None:
        self.end_line()
        self.write(text.rstrip("\n") + "\n", style, indent if text else "")

    def field(self, label: str, value: str | None) -> None:
        if value:
            self.line(f"{label:12}" + value.strip().replace("\n", "\n" + " " * 12))

    def end_line(self) -> None:
        if self._mid_line:
            self.write("\n")

    def patch(self, text: str, indent: str = "") -> None:
        styles = {"+": "green", "-": "red", "@": "cyan"}
        for line in text.removesuffix("\n").split("\n"):
            self.line(line, styles.get(line[:1], ""), indent)

    def checks(self, checked: Checked) -> None:
        for check in checked.checks:
            self.line(
                f"{'passed' if check.passed else 'FAILED'}  {check.command}",
                "green" if check.passed else "bold red",
                "  ",
            )
        if not checked.checks:
            self.line("The checks were not run.", "yellow", "  ")

    def work(self, committed: Committed) -> None:
        for file in committed.files[:SHOWN_FILES]:
            lines = "binary" if file.added is None else f"+{file.added} -{file.removed}"
            self.line(f"{file.path}  {lines}", indent="  ")
        if len(committed.files) > SHOWN_FILES:
            self.line("and more files", "dim", "  ")
        for held in committed.held_back:
            self.line(f"held back: {held.path} ({held.reason})", "dim" if held.reason == "junk" else "yellow", "  ")
