"""Entry names in file names and in text."""

import ntpath
import unicodedata

from agents.tournaments.entries import escape_text, make_slug


def test_slugs_keep_letters_and_are_distinct_valid_file_names_on_every_system():
    names = ["alice", "Alice", "李雷", "王芳", "José", "Jose\u0301", "josé", "अर्जुन", "straße", "strasse", "con", "NUL"]
    names += ["a:b", "a/b", "a_b", "a.", "..", 200 * "李", 200 * "李" + "2", 200 * "a", 201 * "a"]
    slugs = list(map(make_slug, names))
    assert len({unicodedata.normalize("NFC", slug).casefold() for slug in slugs}) == len(names)
    assert slugs[0] == "alice"
    for name, slug in zip(names[:12], slugs, strict=False):
        assert slug.startswith(name)
    for slug in slugs:
        file_name = f"{slug}.{slug}.json"
        assert not ntpath.isreserved(file_name)
        assert len(file_name.encode()) <= 255


def test_control_characters_are_escaped_and_spaces_of_other_scripts_are_not():
    assert escape_text("a\x1b[0m\n\u202e\udcff") == r"a\x1b[0m\n\u202e\udcff"
    assert escape_text("山田\u3000太郎") == "山田\u3000太郎"
