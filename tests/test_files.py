"""The file tools, judged by the bytes that reach the branch."""

from base64 import b64decode

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from boatyard.guest.edit import replace
from tests.fakes.models import bash, call
from tests.support.repos import Repo

BOM = b"\xef\xbb\xbf"


def edit(old, new, path="f", **more):
    return call("edit_file", path=path, old=old, new=new, **more)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nC\nd", b"a\r\nb\nC\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "x\na\nb\nc\n", b"x\r\na\r\nb\nc\r\nd\n"),
        (b"a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", b"a\nb\n"),
        (BOM + b"x=1", "x=1", "x=2", BOM + b"x=2"),
        (BOM + b"x=1", "\ufeffx=1", "\ufeffx=2", BOM + b"x=2"),
        (b"t:\n\techo a\n", "\techo a", "\techo b", b"t:\n\techo b\n"),
        (b"a\nb", "b", "c", b"a\nc"),
        (b"caf\xe9 x\n", "x", "y", b"caf\xe9 y\n"),
        (b"a", "a", r"$& \1 \g<0>", rb"$& \1 \g<0>"),
    ],
)
def test_an_edit_keeps_every_byte_that_it_does_not_change(run, tmp_path, before, old, new, after):
    repo = Repo(tmp_path, {"f": before})
    assert repo.files(run(edit(old, new), repo=repo).session.branch) == {"f": after}


@pytest.mark.parametrize(
    ("before", "move", "explanation"),
    [
        (b"t:\n\techo a\n", edit("    echo a", "x"), "The file has tabs where `old` has spaces, from line 2"),
        (b"a  \nb\n", edit("a\nb", "x"), "different whitespace"),
        (b"a\nb", edit("b\n", "c\n"), "no newline at its end"),
        (b"hi", edit("", "x", replace_all=True), "`old` is empty"),
        (b"x\ny\nx\n", edit("x", "z"), "occurs 2 times (lines 1, 3)"),
        (b"aaa", edit("aa", "b"), "occurs 2 times"),
        (b"one\ntotal = count + 1\n", edit("total = count + 2", "x"), "the closest is line 2"),
        (b"one\n", edit("1\tone", "x"), "line number"),
        ("hi".encode("utf-16"), edit("hi", "x"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_miss_explains_itself_and_changes_nothing(run, tmp_path, before, move, explanation):
    task = run(move, repo=Repo(tmp_path, {"f": before}))
    assert explanation in task.shown[0]
    assert task.diff == ""


lines = st.lists(
    st.tuples(st.binary(max_size=4).map(lambda b: b.hex().encode()), st.sampled_from([b"\n", b"\r\n"])), max_size=6
)


@given(before=lines, inside=lines, after=lines, bom=st.sampled_from([b"", BOM]))
def test_changing_one_line_of_a_passage_leaves_all_other_bytes(before, inside, after, bom):
    assume(len({line for line, _ in inside}) == len(inside))

    def file(word):
        return bom + b"".join(line + ending for line, ending in [*before, *inside, (word, b"\r\n"), *after])

    passage = b"".join(line + b"\n" for line, _ in inside)
    assert replace(file(b"OLD"), passage + b"OLD\n", passage + b"NEW\n", False) == (file(b"NEW"), 1)


def test_an_edit_keeps_the_mode_and_goes_through_links(run, repo):
    task = run(bash("printf 'a a' >f; chmod +x f; ln -s f link"), edit("a", "b", "link", replace_all=True), repo=repo)
    assert task.results[1].replacements == 2
    assert repo.files(task.session.branch) == {"README.md": b"Hello\n", "f": b"b b", "link": b"f"}
    assert repo.git("ls-tree", "--format=%(objectmode)", task.session.branch, "f", "link").split() == [
        "100755",
        "120000",
    ]


def test_an_edit_shows_its_diff_with_the_files_line_numbers(run):
    task = run(bash("seq 1000 >f"), edit("\n500\n", "\nhalf\n"))
    assert task.shown[1] == "Edited f:\n@@ -497,7 +497,7 @@\n 497\n 498\n 499\n-500\n+half\n 501\n 502\n 503\n"


def test_write_makes_folders_and_exact_bytes(run, repo):
    task = run(call("write_file", path="/workspace/a/b/é.txt", content="x\r\ny"), repo=repo)
    assert repo.files(task.session.branch)["a/b/é.txt"] == b"x\r\ny"


def test_reading_shows_what_would_otherwise_be_invisible(run, tmp_path):
    repo = Repo(tmp_path, {"make": b"t:\n\techo a\n", "windows": BOM + b"a\r\nb", "empty": b"", "binary": b"\0\1"})
    task = run(*(call("read_file", path=name) for name in ("make", "windows", "empty", "binary")), repo=repo)
    make, windows, empty, binary = task.shown
    assert make == "1\tt:\n2\t\techo a"
    assert windows.startswith("1\ta\n2\tb\n[no newline at the end of the file]\n[lines end in CRLF")
    assert (empty, "binary file" in binary) == ("[the file is empty]", True)


def test_long_files_and_lines_are_read_in_pieces(run):
    task = run(
        bash("seq 100000 >/tmp/tall; (head -c 30000000 /dev/zero | tr '\\0' x; echo; echo end) >/tmp/wide"),
        call("read_file", path="/tmp/tall", offset=50_000, limit=2),
        call("read_file", path="/tmp/tall", offset=100_001),
        call("read_file", path="/tmp/wide"),
    )
    assert task.shown[1] == "50000\t50000\n50001\t50001\n[lines 50000-50001 of 100000; go on with offset=50002]"
    assert "has only 100000 lines" in task.shown[2]
    assert task.shown[3].endswith("x [... 29998000 more bytes on this line]\n2\tend")


def test_an_image_reaches_the_model_and_the_blob_store(run, tmp_path):
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
    task = run(call("read_file", path="picture"), repo=Repo(tmp_path, {"picture": image}))
    assert b64decode(task.script.requests[-1].all("image")[0]) == image
    assert task.client.blob(task.id, task.results[0].blob) == image


def test_grep_and_glob_find_what_git_does_not_ignore(run, tmp_path):
    repo = Repo(
        tmp_path, {".gitignore": "out/\n", "a.py": "-x needle\n", "src/b.py": "one\nNeedle\n", ".ci/c": "needle\n"}
    )
    task = run(
        bash("mkdir out; echo needle >out/d.py; cd src"),
        call("grep", pattern="needle"),
        call("grep", pattern="(?i)needle", glob="*.py", path="src", around=1),
        call("grep", pattern="-x", path="a.py"),
        call("grep", pattern="$(touch mark)'"),
        call("glob", pattern="*.py"),
        call("glob", pattern="src/**/*.py"),
        call("glob", pattern="*.rs"),
        repo=repo,
    )
    assert task.shown[1:] == [
        ".ci/c:1:needle\na.py:1:-x needle",
        "src/b.py-1-one\nsrc/b.py:2:Needle",
        "a.py:1:-x needle",
        "No matches.",
        "a.py\nsrc/b.py",
        "src/b.py",
        "No matches.",
    ]
    assert task.diff == ""


def test_too_many_matches_are_cut_off_with_advice(run):
    task = run(bash("seq 100000 >/tmp/f"), call("grep", pattern="1", path="/tmp/f"))
    assert len(task.results[1].lines) == 200
    assert task.shown[1].endswith("narrow the search]")
