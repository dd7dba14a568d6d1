import pytest

from anagram_core import AnagramError
from anagram_core.evaluation.pairs import read_pairs

PAIRS = [("a café, at night", "a naïve cat"), ("a duck", "a rabbit")]
PLAIN = '"a café, at night",a naïve cat\na duck,a rabbit\n'
SAVED_AS = {
    "plain": PLAIN.encode(),
    "excel_utf8": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel_windows": PLAIN.encode("cp1252"),
    "old_mac": PLAIN.replace("\n", "\r").encode(),
    "unicode_text": "a café, at night\ta naïve cat\r\na duck\ta rabbit".encode("utf-16"),
    "semicolons": "sep=;\nMotiv 1;Motiv 2;\na café, at night;a naïve cat;\n;;\na duck;a rabbit;\n",
    "typed": "# ideas\na café, at night | a naïve cat\n\n  a duck |  a rabbit  \n",
    "titled": f"My pairs,\n,\nPrompt A,Prompt B\n{PLAIN}",
    "swapped": "prompt 2;prompt 1\na naïve cat;a café, at night\na rabbit;a duck",
    "listed": "1. a café, at night | a naïve cat\n2. a duck | a rabbit",
    "lettered": f"A,B\n{PLAIN}",
    "with_views": "view;prompt_a;prompt_b\nup;a café, at night;a naïve cat\nup;a duck;a rabbit",
    "numbered": '1,"a café, at night",a naïve cat\n2,a duck,a rabbit',
    "with_notes": '#,first,second,note\n1,"a café, at night",a naïve cat,ok\n2,a duck,a rabbit,',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_reads_the_same_however_it_was_saved(form, tmp_path):
    content = SAVED_AS[form]
    (tmp_path / "pairs").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read_pairs(str(tmp_path / "pairs")) == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a duck,a rabbit\na cat, at night,a dog\n", "Line 2 .* has 3 prompts"),
        (b"a duck,a rabbit\n\na cat\n", "Line 3 .* has 1 prompts"),
        (b"", "has no pairs"),
        (b"PK\x03\x04\x14\0\x06\0\x08\0\0\0\x81", "not text"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(content, message, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(AnagramError, match=message):
        read_pairs(str(tmp_path / "pairs.csv"))


def test_a_pair_that_looks_like_a_header_loses_no_rows(tmp_path):
    (tmp_path / "pairs").write_text("a duck,a rabbit\nnumber 1,number 2\n")
    assert read_pairs(str(tmp_path / "pairs")) == [PAIRS[1], ("number 1", "number 2")]


def test_the_shipped_lists():
    assert len({frozenset(pair) for pair in read_pairs("cifar10")}) == 45
    assert len(read_pairs("painterly")) == 20
    tuned, unseen = ({frozenset(p) for p in read_pairs(f"pocket-{n}")} for n in ("tune", "test"))
    assert len(unseen) == 40
    assert not tuned & unseen
    assert len(frozenset.union(*unseen)) == 20
