import pytest
from hypothesis import given
from hypothesis import strategies as st

from bovw import BovwError
from bovw.io.text import read_text


@given(st.text(st.characters(exclude_categories=["C"]), max_size=6), st.integers(1, 30))
def test_unicode_is_read_however_short(tmp_path, word, count):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        (path := tmp_path / "a.txt").write_bytes((text := f"{word},1\n" * count).encode(encoding))
        assert read_text(path, 1 << 20) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("n_lines", [1, 60_000])
def test_the_only_accent_may_come_late(tmp_path, encoding, n_lines):
    text = "x,1.5\n" * n_lines + "café,2\n"
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(path, 1 << 20) == text


@pytest.mark.parametrize("content", [b"a,\x81\x8d\n", b"\xff\xfea\0b", b"\x89PNG\r\n\x1a\n\0\0"])
def test_what_is_no_text_gets_a_message(tmp_path, content):
    (path := tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(BovwError, match=r"a\.txt is not text.*save it as UTF-8"):
        read_text(path, 1 << 20)
