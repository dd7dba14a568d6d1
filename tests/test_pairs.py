import pytest

from anagram_core import AnagramError
from anagram_core.evaluation.pairs import read_list, read_pairs

PAIRS = [("a café, at night", "a naïve cat"), ("a duck", "a rabbit")]
PLAIN = '"a café, at night",a naïve cat\na duck,a rabbit\n'
SAVED_AS = {
    "plain": PLAIN.encode(),
    "excel_utf8": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel_windows": PLAIN.encode("cp1252"),
    "old_mac": PLAIN.replace("\n", "\r").encode(),
    "unicode_text": "a café, at night\ta naïve cat\r\na duck\ta rabbit".encode("utf-16"),
    "semicolons": "sep=;\nView 1;View 2;\na café, at night;a naïve cat;\n;;\na duck;a rabbit;\n",
    "typed": "# ideas\na café, at night | a naïve cat\n\n  a duck |  a rabbit  \n",
    "titled": f"My pairs,\n,\nPrompt A,Prompt B\n{PLAIN}",
    "swapped": "prompt 2;prompt 1\na naïve cat;a café, at night\na rabbit;a duck",
    "listed": "1. a café, at night | a naïve cat\n2. a duck | a rabbit",
    "in_words": f"Prompt,Flipped prompt\n{PLAIN}",
    "comma_in_title": f"Ideas, March\nprompt 1,prompt 2\n{PLAIN}",
    "comma_in_title_only": "Ideas, March\na café, at night | a naïve cat\na duck | a rabbit",
    "markdown": "| Up | Down |\n|:--|--:|\n| a café, at night | a naïve cat |\n|a duck|a rabbit|",
    "fenced": f"```csv\n{PLAIN}```",
    "ruled": PLAIN.replace("\n", "\n---\n"),
    "line_break_in_a_cell": PLAIN.replace(", at", ",\nat"),
    "spaced_quotes": '"a café, at night" , "a naïve cat"\n"a duck" , "a rabbit"',
    "joined": 'prompt 1,prompt 2\n"a café, at night",a naïve cat\nSecond,First\na rabbit,a duck',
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
        (b"prompt 1,prompt 2\na cat, at night,a dog\n", "Line 2 .* more columns than its header"),
        (b"prompt 1,prompt 2\na cat,\n", "Line 2 .* has 1 prompts"),
        (b"prompt a,prompt b,prompt 1\na,b,c\n", "Line 1 .* too many prompts"),
        (b'a key,a bell\na duck,"a rabbit\na cat,a dog\n', "Line 2 .* opens a quote"),
        (b'a duck,"a rabbit\na cat,a dog\na key,"a bell"', "Line 1 .* opens a quote"),
        (b'a duck,"a rabbit\na cat,a dog"\n', "Line 1 .* opens a quote"),
        (b'a duck,"a rabbit\na cat', "Line 1 .* opens a quote"),
        pytest.param(
            b'a duck,"a rabbit\n' + b"a cat,a dog\n" * 20_000, "Line 1 .* quote", id="long"
        ),
        (b"a duck,a rabbit\na cat,()\n", "Line 2 .* prompt is empty"),
        (b"a duck,a rabbit\nprompt 1,prompt 2\na cat,a dog", "Line 1 .* may be a title"),
        (b"A duck,A key\nA cat,A dog\nfirst,second\nA car,A bell", "Line 1 .* may be a title"),
        (b"a duck,a rabbit\na cat;a dog\n", "Line 1 .* may be a title"),
        (b"", "has no pairs"),
        (b"PK\x03\x04\x14\0\x06\0\x08\0\0\0\x81", "not text"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(content, message, tmp_path):
    (tmp_path / "pairs.csv").write_bytes(content)
    with pytest.raises(AnagramError, match=message):
        read_pairs(str(tmp_path / "pairs.csv"))


@pytest.mark.parametrize(
    "first",
    [
        "number 1,number 2",
        "Motiv 1,Motiv 2",
        "a,b",
        "left,right",
        "prompt,upside-down prompt",
        "Ideas, March",
        "ideas, march\n",
        "ideas, march\n=====",
    ],
)
def test_a_first_line_in_doubt_is_asked_about_and_both_cures_work(first, tmp_path):
    def read(above):
        (tmp_path / "pairs").write_text(f"{above}{first}\n{PLAIN}")
        return read_pairs(str(tmp_path / "pairs"))

    with pytest.raises(AnagramError, match=r"Line 1 .* may be a title, a header or a pair"):
        read("")
    assert read("#") == PAIRS
    pair = tuple(cell.strip() for cell in first.splitlines()[0].split(","))
    assert read("prompt 1,prompt 2\n") == [pair, *PAIRS]


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("number 1,number 2", ("number 1", "number 2")),
        ("A duck,A rabbit\nA cat,A dog", ("A duck", "A rabbit")),
        ("a duck,a rabbit\n\na cat,a dog\n\na key,a bell", ("a duck", "a rabbit")),
        ('a duck,"a rabbit; in oil"', ("a duck", "a rabbit; in oil")),
        ("prompt 1,prompt 2\na duck,a rabbit; in oil", ("a duck", "a rabbit; in oil")),
        ("Ideas, March\na duck, in oil | a rabbit", ("a duck, in oil", "a rabbit")),
        ('a 12" record,a duck\na cat,a dog', ('a 12" record', "a duck")),
        ("🦆,🐇", ("🦆", "🐇")),
    ],
)
def test_a_first_pair_that_is_in_no_doubt_is_read(content, first, tmp_path):
    (tmp_path / "pairs").write_text(content)
    assert read_pairs(str(tmp_path / "pairs"))[0] == first


def test_every_line_is_shown_as_read_or_skipped(tmp_path):
    text = "Ideas, March\nprompt 2,prompt 1\n---\na cat,a dog\n\n#1 fan,a key\na cat,a dog\n"
    (tmp_path / "pairs").write_text(text)
    assert str(read_list(str(tmp_path / "pairs"))).splitlines() == [
        "line 1: skipped a title: 'Ideas, March'",
        "line 2: skipped the header, with prompts in columns 2 and 1: 'prompt 2,prompt 1'",
        "line 3: skipped a rule: '---'",
        "line 4: 'a dog' / 'a cat'",
        "line 6: skipped a comment: '#1 fan,a key'",
        "line 7: skipped a repeat of line 4: 'a cat,a dog'",
    ]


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
