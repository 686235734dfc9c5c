"""Files as people save them, and the ``fit`` command."""

import datetime
import gzip
import io
import json
import pickle
import subprocess
import sys
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pytest

import tdjunta as tj
from tdjunta import _cli
from tdjunta.trajectories import read
from tdjunta.trajectories._read import columns, formats

X = tj.LazyWalk(4, 0.9).sample(300)
Y = X[:, 1] * X[:, 3]
NAMES = ["door", "café", "valve a", "größe", "alarm"]
TIMES = [datetime.datetime(2024, 1, 25) + datetime.timedelta(hours=i) for i in range(300)]


def rows(plus="1", minus="-1"):
    return [list(NAMES), *([plus if v > 0 else minus for v in row] for row in np.c_[X, Y])]


def text(table=None, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in table or rows())


def before(name, cells):
    return [[cell, *row] for cell, row in zip([name, *cells], rows(), strict=True)]


def with_cell(i, j, value, table=None):
    table = table or rows()
    table[i][j] = value
    return table


def zipped(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in members:
            archive.writestr(name, "")
    return buffer.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "a log.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_clean(data, names=NAMES):
    np.testing.assert_array_equal(data.x, X)
    np.testing.assert_array_equal(data.y, Y)
    assert [*data.names, data.label] == names


SAME = {
    "clean": text(),
    **{repr(d): text(delimiter=d) for d in (";", "\t", "|", " , ", " \t ")},
    **{repr(end): text(end=end) for end in ("\r\n", "\r", "\r\r\n", ",\n")},
    **{code: text().encode(code) for code in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "0/1": text(rows("0", "1")),
    "true/false": text(rows("fAlse", "TRUE")),
    "yes/no": text(rows("No", "yes")),
    "signs": text(rows("+1", "−1")),
    "full width": text(rows("１", "－１")),
    "decimal commas": text(rows("1,0", "-1,00"), ";"),
    "scientific": text(rows("1.000e+00", "-1.000e+00")),
    "quoted": text([[f' "{cell}"' for cell in row] for row in rows()]),
    "no-break spaces": text(rows("\xa01", "-1\xa0")),
    **{pair: text(rows(*pair.split())) for pair in ("OFF ON", "closed open", "Low High", "F T")},
    "savetxt, with a title": "# the first run\n# " + text(),
    "savetxt": "# " + text(),
    "savetxt, with spaces": "# made by us\n# "
    + text([[f'"{name}"' for name in NAMES], *rows()[1:]], " "),
    "write.table": text([NAMES, *before("", [f'"{i + 1}"' for i in range(300)])[1:]], "\t"),
    "write.csv": text(
        [['""', *NAMES], *([f'"{i}"', *row] for i, row in enumerate(rows("FALSE", "TRUE")) if i)]
    ),
    "sigrok": f"; Channels (5/5): {', '.join(NAMES)}\n; 1 MHz\n"
    + text([["logic"] * 5, *rows()[1:]]),
    "sigrok, with no header": f"; Channels (5/5): {', '.join(NAMES)}\n; 1 MHz\n" + text(rows()[1:]),
    "a comment as wide as the data": '# a, b, c, 5" pipe, e\n' + text(),
    "0 and -1": text(rows("0", "-1")),
    "a German spreadsheet": text(rows("FALSCH", "WAHR"), ";"),
    "sep=": "sep=;\n" + text(delimiter=";"),
}
NOTED = {
    "Windows-1252": (text().encode("cp1252"), "Windows-1252"),
    "empty rows": ("\n" + text().replace("\n", "\n , ,,,\n", 3) + "\n", "left out: 5"),
    "title": ("Rig 1, 0 faults; all fine\nExported,2024-01-01,,,\n\n" + text(), "Rig 1"),
    "wide title": ("a, b, c, d, e\n\nin,in,in,in,out\n" + text(), "down to row 3"),
    "thousands": (text(before("s", [f"{990 + i / 4:,}" for i in range(300)]), ";"), "'s'"),
    "month names": (text(before("day", [f"{t:%d %b %Y}" for t in TIMES])), "'day'"),
    "index": (text(before("", range(300))), "'column 1'"),
    "seconds": (text(before("s", np.arange(300) / 4 - 2)), "'s'"),
    "a gap in time": (text(with_cell(9, 0, "n/a", before("s", range(300)))), "'s'"),
    "dates": (text(before("Zeit", [f"{t:%d.%m.%Y}" for t in TIMES])), "'Zeit'"),
    "labels": (text(before("id", [f"run-{i}" for i in range(300)])), "'id'"),
    "newest first": (text(before("when", TIMES[::-1])), "'when' falls"),
    "units": (text([NAMES, ["-", "bit", "", "m2", "-"], *rows()[1:]]), "down to row 2"),
    "an oscilloscope's settings": (
        text(
            [
                ["X", *NAMES, "Start", "Increment"],
                ["Sequence", *(["Volt"] * 5), "-6e-03", "1e-05"],
                *before("", range(300))[1:],
            ]
        ),
        "down to row 2",
    ),
    "sigrok's frames": ("FRAME-BEGIN\n" + text() + "FRAME-END\n", "comment lines left out: 1"),
    "comments": (
        text([*rows()[:9], ["# paused"], *rows()[9:], ["// end, 1"]]),
        "comment lines left out: 2",
    ),
    "analog": (text(before("volts", np.sin(range(2, 302)))), "not Boolean: 'volts'"),
    "mostly zero": (
        text(before("rain", [0] * 280 + list(np.sin(range(20))))),
        "not Boolean: 'rain'",
    ),
    "three levels": (text(before("mode", ["off", "off", "heat", "off", "cool"] * 60)), "'mode'"),
    "a few remarks": (text(before("note", [""] * 299 + ["#3 stuck"])), "not Boolean: 'note'"),
    "an idle bus": (text(before("data[7:0]", ["00"] * 299 + ["a5"])), "not Boolean: 'data[7:0]'"),
    "hex": (text(before("data", ["00", "01", "00", "ff", "01", "0a"] * 50)), "not Boolean: 'data'"),
    "a footer": (text() + "\n(300 rows)\nMade by,a,very,long,list,of,people\n", "from row 303"),
    "totals": (text([*before("time", range(300)), ["Sum", *range(7, 12)]]), "footer, from row 302"),
    "a rule": (text([NAMES, ["---"] * 5, *rows()[1:]]), "down to row 2"),
    "unknown at first": (
        text([["t", *NAMES], [-1, *"XXXXX"], *before("", range(300))[1:]]),
        "down to row 2",
    ),
    "unknown at last": (text([*before("t", range(300)), [300, *"XXXXX"]]), "footer, from row 302"),
    "two lines": (
        text(before("note", ['"one, 1\nand two"', *"x" * 299])),
        "line break in a cell: 1",
    ),
    "time last": (text([[*row[1:], row[0]] for row in before("when", TIMES)]), "'when'"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_read_the_same(save, name):
    assert_clean(read(save(SAME[name])))
    assert_clean(read(save(SAME[name]), label="alarm"))


@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_or_assumed_is_noted(save, name):
    content, note = NOTED[name]
    data = read(save(content))
    assert_clean(data)
    assert note in " ".join(data.notes)


@pytest.mark.parametrize("delimiter", [",", " "])
def test_no_header(save, delimiter):
    data = read(save(text(rows()[1:], delimiter)))
    assert_clean(data, [f"column {j}" for j in range(1, 6)])
    assert "no header" in data.notes[0]


def test_a_numbered_header_is_not_data(save):
    assert_clean(read(save(text([list("01234"), *rows()[1:]]))), list("01234"))


@pytest.mark.parametrize("cells", [("0", "1"), ("off", "on")])
def test_names_may_be_words_for_states(save, cells):
    names = ["high", "low", "t", "door", "y"]
    assert_clean(read(save(text([names, *rows(*cells)[1:]]))), names)


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [("# a b c d y", ","), ("# a, b, c, d, y", " "), ("TOA5,rig,one,two,three\na,b,c,d,y", ",")],
)
def test_the_label_shows_which_row_is_the_header(save, header, delimiter):
    assert_clean(read(save(f"{header}\n{text(rows()[1:], delimiter)}"), label="y"), list("abcdy"))


def test_settings_above_the_header_are_not_data(save):
    content = "Model,scope\nProbe,1,1,1,1,1\nOffset,0,0,0,0,0\n" + text(before("time", range(300)))
    assert_clean(read(save(content), label="alarm"))


@pytest.mark.parametrize("name", ["Temp °C", "Zeit [µs]", "señal", "dør", "città", "coût €"])
def test_a_lone_accent_in_windows_1252(save, name):
    names = [name, *"bcdy"]
    assert_clean(read(save(text([names, *rows()[1:]]).encode("cp1252"))), names)


def test_a_missing_label_is_traced_to_its_cause(save):
    with pytest.raises(ValueError, match=r"label must name a column.*not UTF-8"):
        read(save(text([[*"abcd", "тревога"], *rows()[1:]]).encode("cp1251")), label="тревога")


@pytest.mark.parametrize("header", [[], [["", *range(1, 301)]], [[f"V{i}" for i in range(300)]]])
def test_a_table_is_transposed_if_the_label_names_a_row(save, header):
    genes = [list(column) for column in zip(*rows("0", "1"), strict=True)]
    assert_clean(read(save(text([*header, *genes])), label="alarm"))
    with pytest.raises(ValueError, match=r"row 8, column 'café'.*rows and columns change places"):
        read(save(text([*header, *with_cell(1, 7, "NA", genes)])), label="alarm")


def test_a_sideways_table_may_have_many_rows(save):
    x = tj.LazyWalk(250, 0.9).sample(40)
    data = read(save(text([[f"g{j}", *x[:, j]] for j in range(250)])), label="g249")
    np.testing.assert_array_equal(np.c_[data.x, data.y], x)


def test_an_index_is_no_name_of_a_row(save):
    with pytest.raises(ValueError, match="label must name a column, got '7'"):
        read(save(text(before("", range(300))[:99])), label="7")


@pytest.mark.parametrize(("plus", "minus"), [("0", "3.3"), ("2", "1"), ("CLOSE", "OPEN")])
def test_a_second_level_is_the_opposite_of_the_first(save, plus, minus):
    data = read(save(text(rows(plus, minus))))
    assert_clean(data)
    assert "the opposite of the column's other value" in " ".join(data.notes)


def test_rows_of_high_levels_are_no_header_and_no_footer(save):
    data = read(save(text([[5] * 5, *rows("0", "5")[1:], [5] * 5])))
    np.testing.assert_array_equal(data.x, np.r_[[[-1] * 4], X, [[-1] * 4]])


def test_a_named_label_of_two_numbers_stays_real(save):
    data = read(save(text(rows("0", "5"))), label="alarm")
    np.testing.assert_array_equal(data.y, 5 * (Y < 0))


@pytest.mark.parametrize("kind", ["narrow", "in bulk", "array"])
def test_a_third_level_is_found_however_late(save, tmp_path, kind):
    x = tj.LazyWalk(3 if kind == "narrow" else 14, 0.9).sample(9000)
    for last, is_kept in (5, True), (2, False):
        table = np.c_[np.r_[[0, 5] * 4499, 5, last], x]
        np.savez(path := tmp_path / "a.npz", x=table)
        if kind != "array":
            path = save(text([[f"x{j}" for j in range(table.shape[1])], *table.tolist()]))
        assert ("x0" in read(path).names) == is_kept


def test_the_trigger_of_sigrok_is_no_channel(save):
    table = [[*["logic"] * 5, "Trigger"], *([*row, 0] for row in rows()[1:])]
    path = save(f"; Channels (5/8): {', '.join(NAMES)}\n{text(table)}")
    assert_clean(read(path, label="alarm", ignore=["Trigger"]))


def test_a_comma_and_a_space_are_one_delimiter(save):
    names = [f"Channel {j}" for j in range(5)]
    assert_clean(read(save(text([names, *rows()[1:]], ", "))), names)


def test_a_repeated_name_is_numbered(save):
    path = save(text(with_cell(0, 1, "door")))
    assert_clean(read(path), ["door (column 1)", "door (column 2)", *NAMES[2:]])
    with pytest.raises(ValueError, match="more than one column is named 'door'"):
        read(path, label="door")


@pytest.mark.parametrize(
    ("name", "spell", "unit"),
    [
        ("time", str, "time"),
        ("Time [ms]", lambda t: f"{t:,.1f}", "ms"),
        ("Zeit", lambda t: f"{t:.1f}".replace(".", ","), "Zeit"),
        ("Times", lambda t: f"{t * 1000} ms" if t < 9 else f"{t}.000 000 s", "s"),
        ("when", lambda t: f"{moment(t):%Y-%m-%dT%H:%M:%S.%f}000+01:00", "s"),
        ("when", lambda t: f"{moment(t):%d/%m/%Y %H:%M:%S}", "s"),
        ("when", lambda t: f"{moment(t):%m/%d/%Y %I:%M:%S %p}", "s"),
        ("when", lambda t: f"{moment(t):%H:%M:%S}", "s"),
        ("Date;Time", lambda t: f"{moment(t):%d.%m.%Y;%H:%M:%S}", "s"),
    ],
)
def test_times_become_numbers(save, name, spell, unit):
    data = read(save(text(before(name, map(spell, range(0, 1500, 5))), ";")))
    assert_clean(data)
    np.testing.assert_allclose(data.times - data.times[0], range(0, 1500, 5))
    assert data.time_unit == unit


def moment(seconds):
    return datetime.datetime(2024, 3, 4, 23, 50) + datetime.timedelta(seconds=seconds)


@pytest.mark.parametrize(("name", "cells"), [("", range(300)), ("time", np.arange(300) // 9)])
def test_an_index_or_a_coarse_time_is_no_clock(save, name, cells):
    assert read(save(text(before(name, cells)))).times is None


@pytest.mark.parametrize("spell", [str, "{:,}".format, lambda v: str(v).replace(".", ",")])
def test_a_real_label(save, spell):
    values = np.random.default_rng(0).integers(-9000, 9000, 300) / 4
    table = before("cost", map(spell, values.tolist()))
    np.testing.assert_array_equal(read(save(text(table, ";")), label="cost").y, values)
    with pytest.raises(ValueError, match="row 5, column 'cost': 'n/a' is not a number"):
        read(save(text(with_cell(4, 0, "n/a", table), ";")), label="cost")


def test_label_and_ignore(save):
    path = save(text(before("mood", ["up", "down"] * 150)))
    data = read(path, label=unicodedata.normalize("NFD", "café"), ignore=["mood", "door"])
    assert data.names == ("valve a", "größe", "alarm")
    np.testing.assert_array_equal(data.y, X[:, 1])
    with pytest.raises(ValueError, match="did you mean 'alarm'"):
        read(path, label="ALARM")


@pytest.mark.parametrize(("other", "expected"), [("-1", 1), ("0", -1)])
def test_a_column_of_ones_follows_the_table(save, other, expected):
    assert read(save(f"a,y\n1,1\n1,{other}\n")).x.tolist() == [[expected]] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(with_cell(7, 1, "")), "row 8, column 'café': the cell is missing"),
        ("Title\n\n" + text(with_cell(1, 4, "")), "row 4, column 'alarm': the cell is missing"),
        (text(with_cell(1, 0, "2")), "row 2, column 'door': '2' is not Boolean"),
        (text(with_cell(300, 0, "NaN")), "row 301, column 'door': 'NaN' is not Boolean"),
        (text(with_cell(9, 2, "0")), "row 10, column 'valve a': '0' is out of place: .* mixes"),
        (text(with_cell(5, 4, "1,1")), "row 6, column 6: '1' lies beyond"),
        (text(with_cell(5, 2, '"1')), "row 6: a quoted cell swallows"),
        (text([*rows()[:9], ["?"] * 5, *rows()[9:]]), "row 10, column 'door': '\\?'.*delete"),
        (text() + "End\n" + text(rows()[1:]), "row 302, column 'door': 'End'"),
        (text(before("stuck", [0] * 299 + [2])), "row 301, column 'stuck': '2' is not Boolean"),
        (text(with_cell(250, 4, "1,ok", rows()[1:])), "row 251, column 6: 'ok' lies beyond"),
        (text([NAMES[:4], *rows()[1:]]), "row 1: the header has 4 names, for 5 columns"),
        (text() + "1,1", "row 302, column 'valve a': the cell is missing"),
        (text() + text(), "row 302, column 'door': 'door' is not"),
        (text(with_cell(7, 1, "onn", rows("off", "on"))), "row 8, column 'café': 'onn'"),
        (text(before("gappy", ["NA", "NA", "1"] * 100)), "row 2, column 'gappy': 'NA'.*--ignore"),
        (text(before("note", [*"abcd", '"open', *"ab", 'shut"', *"x" * 292])), "row 6: a quoted"),
        (text(before("note", [*"x" * 298, '"open', "x"])), "row 300: a quoted cell swallows"),
        (text(with_cell(9, 0, "#1")), "row 10, column 'door': '#1'"),
        (text([["a", *range(6000)], ["b", *[0, 1] * 3000]]), "5,000 columns.*transpose"),
        (text(rows()[:1]), "too few rows"),
        ("y\n1\n0\n", "2 Boolean columns"),
        ("", "no data"),
        (b"\x07\x00\x00\x01\x02\x03", "not a CSV"),
        (b"\xd0\xcf\x11\xe0\x00\x00\x01", "an XLS workbook.*save it as XLSX"),
        (gzip.compress(text().encode()), "gzip.*gunzip"),
        (zipped("version", "metadata", "logic-1-1"), "a sigrok session.*sigrok-cli"),
        (zipped("mimetype", "content.xml"), "OpenDocument"),
        (zipped("log.csv"), "a ZIP archive"),
        (pickle.dumps([X, Y]), "pickle"),
        ('{"a": 0, "b": 1, "y": 1}\n' * 9, "JSON"),
        ("targets, factors\na, b & c\n", "BoolNet"),
        (b"PK\x03\x04 cut short", "cannot be read"),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_a_fault_is_located(save, content, message):
    with pytest.raises(ValueError, match=f"a log.csv: .*{message}"):
        read(save(content))


def test_limits_are_applied_before_the_cells_are_read(save, monkeypatch):
    path = save(text(with_cell(250, 4, "1,1")))
    monkeypatch.setattr(columns, "MAX_CELLS", 1499)
    with pytest.raises(ValueError, match="at most 1,499 cells, got 1,500"):
        read(path)
    monkeypatch.setitem(formats._MAX_BYTES, "text", 100)
    with pytest.raises(ValueError, match="limit for text is 100 bytes"):
        read(path)


@pytest.mark.parametrize("end", ["\n", ",\r\n"])
def test_a_long_file_is_read_in_bulk_to_the_same_effect(save, end):
    x = tj.LazyWalk(14, 0.9).sample(12_000)
    table = [["time", *"abcdefghijklmn"], *([i / 2, *row] for i, row in enumerate(x.tolist()))]
    table.insert(8000, ["# paused"])
    data = read(save(text(table, end=end)))
    np.testing.assert_array_equal(np.c_[data.x, data.y], x)
    np.testing.assert_array_equal(data.times, np.arange(12_000) / 2)
    np.testing.assert_array_equal(read(save(text([*table, ["End"]], end=end))).times, data.times)
    for cell, message in ("2", "row 11001, column 'c': '2' is not"), ('"1', "row 11001: a quoted"):
        with pytest.raises(ValueError, match=message):
            read(save(text(with_cell(11_000, 3, cell, table), end=end)))


def test_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Log")
    for row in [["Rig 4"], [], [None, "when", *NAMES]]:
        sheet.append(row)
    for time, x, y in zip(TIMES, X.tolist(), Y.tolist(), strict=True):
        sheet.append([None, time, x[0] < 0, float(x[1]), str(x[2]), x[3], int(y < 0)])
    book.save(path)
    assert_clean(read(path))
    assert read(path).notes[0] == "read the sheet 'Log', and not 'Sheet'."
    sheet["D9"] = "#N/A"
    book.save(path)
    with pytest.raises(ValueError, match="row 9, column 'café': '#ERROR'"):
        read(path)


@pytest.mark.parametrize(
    ("arrays", "names"),
    [
        ({"y": Y, "x": X}, ["x0", "x1", "x2", "x3", "y"]),
        ({"X": X < 0, "y": Y[:, None] < 0, "names": NAMES[:4]}, [*NAMES[:4], "y"]),
        ({"data": np.c_[X, Y] * 1.0, "columns": NAMES, "seed": 3}, NAMES),
        ({"t": np.arange(300), **dict(zip(NAMES, np.c_[X, Y].T, strict=True))}, NAMES),
        ({"log": np.rec.fromarrays(np.c_[X, Y].T, names=NAMES)}, NAMES),
    ],
)
def test_an_archive(tmp_path, arrays, names):
    np.savez(tmp_path / "a.npz", **arrays)
    assert_clean(read(tmp_path / "a.npz"), names)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": np.where(np.arange(300) == 4, np.nan, Y)}, "row 5, column 'y': 'nan'"),
        ({"x": X, "y": Y[1:]}, "one length"),
        ({"x": X, "y": Y, "names": ["a"]}, "names has 1 entries"),
        ({"x": X, "y": Y.astype(object)}, "cannot be read as NPZ"),
    ],
)
def test_a_faulty_archive(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "a.npz")


@pytest.fixture
def command(monkeypatch, capsys, save):
    def run(table, *flags):
        monkeypatch.setattr(sys, "argv", ["tdjunta", "fit", str(save(text(table))), *flags])
        with pytest.raises(SystemExit) as stop:
            _cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_the_json_report(command):
    backwards = [row[::-1] for row in rows()]
    status, out, err = command(backwards, "--json", "--label", "alarm", "--holdout", "0.1")
    report = json.loads(out)
    assert (status, err, report["label"], report["support"]) == (0, "", "alarm", ["größe", "café"])
    assert (report["rows"], report["holdout_rows"], report["holdout_accuracy"]) == (300, 30, 1)
    assert report["terms"] == [{"columns": ["größe", "café"], "coefficient": 1}]


def test_exit_statuses(command):
    status, out, err = command(with_cell(3, 0, "?"))
    assert (status, out, err.count("\n")) == (2, "", 1)
    status, out, err = command(rows()[:12], "--json")
    assert (status, json.loads(out)["support"]) == (1, []) and "too few rows" in err


def test_names_stay_plain_text(command):
    _, out, _ = command(with_cell(0, 1, "[red]a[/b] :x:", with_cell(0, 3, '"\x1b[2Jb\nc"')))
    assert out.startswith("Support: [red]a[/b] :x:, \\x1b[2Jb\\nc\n") and "\x1b" not in out


def test_the_command_needs_no_torch_and_no_utf8_terminal(save):
    script = (
        "import sys; sys.modules['torch'] = None; sys.stdout.reconfigure(encoding='ascii')\n"
        "from tdjunta import _cli; _cli.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "fit", save(text())], capture_output=True, text=True
    )
    assert done.stdout.startswith("Support: caf\\xe9, gr\\xf6\\xdfe\n"), done.stderr


@pytest.mark.parametrize(
    "wrong", [{"path": None}, {"ignore": None}, {"ignore": [3]}, {"label": 3}, {"scope": "top"}]
)
def test_a_bad_argument_is_refused_by_name(save, wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} (must be|is for)"):
        read(**{"path": save(text())} | wrong)


def test_the_lag_flag(command):
    table = [["t", *NAMES], *([i / 2, *X[i], Y[max(i - 1, 0)]] for i in range(300))]
    for flags in (), ("--lag", "0.5"):
        report = json.loads(command(table, "--json", *flags)[1])
        assert (report["support"], report["lag"]) == (["café", "größe"], 0.5)
        assert (report["lag_unit"], report["alternatives"]) == ("t", [])
    assert json.loads(command(table, "--json", "--lag", "0")[1])["conclusive"] is False
    assert command(table, "--lag", "soon")[0] == command(table, "--lag", "-1")[0] == 2
