import numpy as np
import pytest

from tenon.formats.tables import read_image_list, read_index, read_numbers

HABITS = {
    "clean": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "commas": lambda text: text.replace("\t", ", ").encode(),
    "semicolons": lambda text: text.replace("\t", ";").encode(),
    "spaces": lambda text: text.replace("\t", "  ").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\t\t\n \n")).encode(),
    "title and header": lambda text: ("Exported in 2019\nid\tvalue 1\n" + text).encode(),
    "quotes": lambda text: ('"' + text.replace("\t", '"\t"').replace("\n", '"\n"')[:-1]).encode(),
    "trailing separators": lambda text: text.replace("\n", "\t\n").encode(),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_table_reads_the_same_however_it_was_saved(habit, tmp_path):
    def saved(text):
        (tmp_path / "table").write_bytes(HABITS[habit](text))
        return tmp_path / "table"

    assert read_numbers(saved("1\t-2.5\n3e2\t4\n"), 2, np.float32).tolist() == [[1, -2.5], [300, 4]]
    assert read_index(saved("7\t0\n8\t52\n")) == {7: 0, 8: 52}
    listed = read_image_list(saved("4\t1\t0.5\tcats/é.jpg\n2\t0\t3\tb.png\n"))
    assert [(n, labels.tolist(), path) for n, (labels, path) in listed.items()] == [
        (4, [1, 0.5], "cats/é.jpg"),
        (2, [0, 3], "b.png"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5;2\n", "line 1: '1,5' is not a number; write it with a decimal point"),
        ("1,2\n\n3\n", "line 3: it has 1 values, but 2 are needed"),
        ("NA,NA\n1,2\n", "line 1: 'NA' is not a number"),
        ("a,b\n", "holds no rows"),
        ("PK\3\4\0\0", "it is a zip archive"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(text, cause, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"x\.csv.*{cause}"):
        read_numbers(tmp_path / "x.csv", 2, np.float32)
