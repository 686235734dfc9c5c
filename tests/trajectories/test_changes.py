"""Logs of changes, as event lists and as VCD; and tables as Parquet files and data frames."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tdjunta as tj
from tdjunta.trajectories import read
from tdjunta.trajectories._read import columns as _columns

WALK = tj.LazyWalk(4, 1.0).sample(300)
BITS = np.c_[WALK, WALK[:, 1] * WALK[:, 3]] < 0
NAMES = ["a", "b", "c", "d", "y"]
FRAME = pd.DataFrame(BITS, columns=NAMES)
CHANGES = np.argwhere(np.r_[np.ones((1, 5), bool), np.diff(BITS, axis=0)]).tolist()
EVENTS = [(2 * i, NAMES[j], "on" if BITS[i, j] else "off") for i, j in CHANGES]


@pytest.fixture
def load(tmp_path):
    def run(content, **options):
        if not isinstance(content, str):
            content = "".join(",".join(map(str, row)) + "\n" for row in content)
        (tmp_path / "log").write_text(content, "utf-8")
        return read(tmp_path / "log", **options)

    return run


def assert_states(data, names=NAMES, rows=slice(None)):
    columns = dict(zip([*data.names, data.label], [*data.x.T, data.y], strict=True))
    assert sorted(columns) == sorted(names)
    np.testing.assert_array_equal(np.transpose([columns[name] < 0 for name in names]), BITS[rows])


HEADER = ("time", "name", "state")
LISTS = {
    "in order": [HEADER, *EVENTS],
    "no header": EVENTS,
    "by signal": [HEADER, *sorted(EVENTS, key=lambda event: event[1])],
    "newest first": [HEADER, *EVENTS[::-1]],
    "other columns": [
        ("id", "entity", "state", "site", "last_changed"),
        *((i, n, int(s == "on"), "north", t) for i, (t, n, s) in enumerate(EVENTS)),
    ],
    "edges": [HEADER, *((t, n, "rising" if s == "on" else "falling") for t, n, s in EVENTS)],
    "old and new": [
        ("time", "name", "old_state", "new_state"),
        *((t, n, int(s == "off"), int(s == "on")) for t, n, s in EVENTS),
    ],
    "a flag of quality": [
        ("time", "tag", "status", "value"),
        *((t, n, 1, s) for t, n, s in EVENTS),
    ],
    "a thermometer": [HEADER, *EVENTS, (10, "heat", 20.5), (12, "heat", 21)],
    "a thermometer first": [(-2, "heat", 20.5), *EVENTS],
    "a blind": [HEADER, *EVENTS, *((8, "blind", s) for s in ("open", "closing", "opening"))],
    "annotations": [(*e, *["Sleep", "begins"] * (i % 400 == 7)) for i, e in enumerate(EVENTS)],
    "a footer": [HEADER, *EVENTS, ["End of log"]],
    "volts": [HEADER, *((t, n, 3.3 * (s == "on")) for t, n, s in EVENTS)],
    "empty columns": [(*HEADER, "unit", "mode"), *EVENTS],
    "a marked header": [(";time", "tag", "value", "unit", "mark"), (*EVENTS[0], "", "B")]
    + [(*event, "", "") for event in EVENTS[1:]],
    "Boolean comments": [("#group", "false", "true"), HEADER, *EVENTS],
    "a comment": [*EVENTS[:50], ("; 1", 0), *EVENTS[50:]],
    "many columns": [(*HEADER, *"klmnopqrstuvw"), *((*e, *["-"] * 13) for e in EVENTS)],
    "a gap": [HEADER, *EVENTS, (10, "a", "unavailable")],
}


@pytest.mark.parametrize("name", LISTS)
def test_an_event_list(load, name):
    data = load(LISTS[name], label="y")
    assert_states(data)
    np.testing.assert_array_equal(data.times, 2 * np.arange(300))


def test_a_name_in_two_spellings_is_noted(load):
    data = load([HEADER, *EVENTS, (8, "A", "on"), (10, "A", "off")], label="y")
    assert "are read as different signals: 'a', 'A'." in " ".join(data.notes)


def test_a_list_of_unknown_states_is_refused_as_a_list(load):
    with pytest.raises(
        ValueError, match="row 6, column 'pin y': 'offline' is not a number, or Bool"
    ):
        load([HEADER, *((t + 2, f"pin {n}", f"{s}line") for t, n, s in EVENTS)], label="pin y")


def test_a_short_list_is_no_table_saved_sideways(load):
    events = [("a", 2, 0, 1), ("z", 2, 1, 1), ("a", 3, 1, 1), ("a", 4, 0, 1)]
    data = load([("tag", "time", "value", "valid"), *events], label="z")
    assert (data.names, data.x.ravel().tolist()) == (("a",), [1, -1, 1])


def test_tabs_may_stand_among_spaces(load):
    lines = [f"{t} {n}{' ' if t < 500 else chr(9)}{s}\n" for t, n, s in EVENTS]
    assert_states(load("".join(lines), label="y"))


def test_a_list_of_event_codes_is_refused_with_advice(load):
    codes = [(t, 81 + (s == "on"), NAMES.index(n) + 1) for t, n, s in EVENTS]
    with pytest.raises(ValueError, match=r"0 Boolean signals.*a signal's name, and on or off"):
        load([("time", "event", "parameter"), *codes])


def test_too_large_a_list_is_refused(load):
    events = [HEADER, *((t, f"s{t % 4999}", "on") for t in range(41_000))]
    with pytest.raises(ValueError, match=r"200,000,000 cells.*each signal a column"):
        load([*events, *((t, "s1", "off") for t in range(41_000, 45_000))])


@pytest.mark.parametrize("label", [None, "y"])
def test_voltages_are_not_the_names_of_signals(load, label):
    rows = [("time", *NAMES), *((t, *(3.3 * row[:4]), int(row[4])) for t, row in enumerate(BITS))]
    assert_states(load(rows, label=label))
    rows[1:] = [(t, *(np.add(volts, t % 3 / 9)), y) for t, *volts, y in rows[1:]]
    with pytest.raises(ValueError, match="not Boolean: 'a', 'b', 'c', 'd'; give each signal"):
        load(rows, label="y")


def test_the_first_accent_may_come_late(load):
    events = [HEADER, *[(1, "a" + " " * 3000, "on")] * 400, (2, "a", "off"), (3, "Tür", "on")]
    assert load(events, label="a").names == ("Tür",)


def test_signals_may_be_numbered(load):
    events = [("time", "channel", "value"), *((t, NAMES.index(n), s) for t, n, s in EVENTS)]
    assert_states(load(events, label="4"), list("01234"))


def test_a_list_starts_once_every_signal_has_a_state(load):
    start = max(next(t for t, n, _ in EVENTS[5:] if n == name) for name in NAMES) // 2 - 1
    data = load([HEADER, *EVENTS[5:]], label="y")
    assert_states(data, rows=slice(start + 1, None))
    assert f"before the signals have a state: {start}." in " ".join(data.notes)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ((9, "a", "onn"), "row 12, column 'a': 'onn' is not Boolean"),
        (("soon", "a", "on"), "row 12, column 'time': 'soon' is not a time"),
        (("", "y", "on"), "row 12, column 'time': the cell is missing"),
        ((9, "", "on"), "row 12, column 'name': the cell is missing"),
    ],
)
def test_a_bad_event_is_located(load, event, message):
    with pytest.raises(ValueError, match=message):
        load([HEADER, *EVENTS[:10], event, *EVENTS[10:]], label="y")


def dump(bus="[5:4]"):
    """``a``, the bus ``(b, c)``, ``d`` and ``y`` in a module, beside a clock that is outside it."""
    lines = [
        "$timescale 10 ns $end $scope module bench $end $var reg 1 k clk $end",
        "$scope module dut $end $var wire 1 ! a $end $var parameter 8 p WIDTH $end",
        f"$var wire 2 # bus {bus} $end $var real 64 r volts $end $var wire 1 % y $end",
        "$scope module inner $end $var wire 1 $ d $end $var wire 1 % out $end $upscope $end",
        "$upscope $end $upscope $end $enddefinitions $end",
        "#0 $dumpvars x! bz # x$ x% b1000 p r0 r 0k $end",
    ]
    for i, (a, b, c, d, y) in enumerate(BITS.astype(int), 1):
        lines.append(f"#{2 * i} {a}! b{2 * b + c:b} # {d}$ {y}% r{i / 4} r 1k #{2 * i + 1} 0k")
    return "\n".join(lines)


@pytest.mark.parametrize(("bus", "bits"), [("[5:4]", "54"), ("[0:1]", "01"), ("", "10")])
def test_a_dump(load, bus, bits):
    data = load(dump(bus), label="y", scope="dut")
    assert_states(data, ["a", *(f"bus[{i}]" for i in bits), "inner.d", "y"])
    np.testing.assert_array_equal(data.times, 20 * np.arange(1, 301))
    assert data.time_unit == "ns" and "the label is x or z: 1." in " ".join(data.notes)


def test_a_wire_is_found_by_any_of_its_names(load):
    data = load(dump(), label="out", ignore=["clk"])
    assert_states(data, ["dut.a", "dut.bus[5]", "dut.bus[4]", "dut.inner.d", "out"])
    np.testing.assert_array_equal(load(dump(), label="bus[4]", scope="dut").y < 0, BITS[:, 2])


def test_a_bus_or_a_real_may_be_the_label(load):
    for bus in "bus", "bus[5:4]":
        np.testing.assert_array_equal(load(dump(), label=bus, scope="dut").y, BITS[:, 1:3] @ [2, 1])
    np.testing.assert_array_equal(load(dump(), label="volts", scope="dut").y, np.arange(301) / 4)


def test_a_name_may_have_spaces_and_a_comment_accents(load):
    content = "$comment café $end " + dump().replace(" ! a ", " ! CH 1 ")
    assert load(content, scope="dut").names[0] == "CH 1"
    assert load(dump().replace(" y ", " größe 5% "), label="größe 5%").label == "größe 5%"


@pytest.mark.parametrize(
    "start",
    ["META samplerate: 1000\n", "$timezero\n0 $end\n", "$attrbegin misc 02 x 1 $end ", "$crash\n"],
)
def test_what_tools_add_to_a_dump_changes_nothing(load, start):
    content = start + dump().replace("$var real", "$var reg 0 n null[-1:0] $end $var real")
    data = load(content + "\nb n $vcdclose #700 $end", label="y", scope="dut")
    assert_states(data, ["a", "bus[5]", "bus[4]", "inner.d", "y"])


@pytest.mark.parametrize(
    ("scale", "step", "unit"),
    [("1.0 ns", 1, "ns"), ("\n.25US\n", 0.25, "us"), ("1e-9 s", 1e-9, "s"), ("", 1, "time")],
)
def test_any_time_scale(load, scale, step, unit):
    data = load(dump().replace("10 ns", scale), label="y", scope="dut")
    np.testing.assert_allclose(data.times, 2 * step * np.arange(1, 301))
    assert data.time_unit == unit


def test_a_space_may_follow_a_bit(load):
    content = re.sub(r" ([01])! ", r"\n\1 !\n", dump())
    assert_states(load(content, label="y", scope="dut"), ["a", "bus[5]", "bus[4]", "inner.d", "y"])


def test_a_value_may_be_too_wide_or_belong_to_no_wire(load):
    content = re.sub(r" b(\d+) # ", lambda value: f"\nb1{value[1]:0>2} # 1gone r1 lost\n", dump())
    assert_states(load(content, label="y", scope="dut"), ["a", "bus[5]", "bus[4]", "inner.d", "y"])


def test_a_signal_of_words_is_named(load):
    content = dump().replace("$var real", "$var string 0 w state $end $var real") + " sIDLE w"
    assert "not Boolean: 'state', 'volts'" in " ".join(load(content, label="y", scope="dut").notes)


def test_slices_of_one_bus_are_all_read(load):
    content = dump().replace("1 ! a", "1 ! bus [6:6]")
    assert_states(
        load(content, label="y", scope="dut"), ["bus[6]", "bus[5]", "bus[4]", "inner.d", "y"]
    )


def test_a_port_with_two_codes_is_one_wire(load):
    content = re.sub(r"(\w)!", r"\1! \1q", dump()).replace("1 % out", "1 q a")
    assert_states(load(content, label="y", scope="dut"), ["a", "bus[5]", "bus[4]", "inner.d", "y"])
    assert load(content, label="inner.a", scope="dut").label == "inner.a"


def test_a_pause_in_a_dump_adds_no_row(load):
    content = dump().replace("#21 0k", "#21 $dumpoff x! bx # x$ x% $end $dumpon $end")
    data = load(content.replace("#0 $dumpvars", "#2 $dumpvars"), scope="dut", ignore=["volts"])
    assert_states(data, ["a", "bus[5]", "bus[4]", "inner.d", "y"])


def test_a_comment_or_a_string_in_a_pause_changes_nothing(load):
    pause = "#21 $dumpoff $comment 1! #5 $end sX w x! bx # x$ x% $end $dumpon $end"
    content = (
        dump().replace("#21 0k", pause).replace("$var real", "$var string 0 w s $end $var real")
    )
    assert_states(load(content, label="y", scope="dut"), ["a", "bus[5]", "bus[4]", "inner.d", "y"])


@pytest.mark.parametrize("tail", ["b", "b10", "b10 ", "r0.", "1"])
def test_a_dump_that_stops_inside_a_value_keeps_its_rows(load, tail):
    data = load(f"{dump()}\n{tail}", label="y", scope="dut")
    assert_states(data, ["a", "bus[5]", "bus[4]", "inner.d", "y"])


def test_a_real_variable_that_holds_words_is_left_out(load):
    data = load(re.sub(r" r\S+ r ", " sIDLE r ", dump()), label="y", scope="dut")
    assert_states(data, ["a", "bus[5]", "bus[4]", "inner.d", "y"])


def test_a_time_may_have_an_exponent(load):
    content = re.sub(r"#(\d+)", lambda time: f"#{1e4 * int(time[1]):g}", dump())
    assert "#1e+06" in content
    np.testing.assert_array_equal(
        load(content, label="y", scope="dut").times, 2e5 * np.arange(1, 301)
    )


def test_only_the_bits_that_change_count_towards_the_limit(load):
    content = dump().replace("$var real", "$var reg 6000 m memory $end $var real")
    assert load(content + " b101 m", label="y").names[3:5] == ("dut.bus[4]", "dut.memory[2]")
    with pytest.raises(ValueError, match=r"at most 5,000 columns, got 6,006; --scope"):
        load(content + f" b{'1' * 6000} m", label="y")


def test_a_dump_in_which_no_bit_changes(load):
    with pytest.raises(ValueError, match=r"no Boolean signal changes.*volts'"):
        load(re.sub(r"(?m)^(#[1-9]\d*) .* (r\S+ r) .*", r"\1 \2", dump()))


def test_a_ghw_file():
    """GHDL wrote it, for a shift register ``r(8 downto 1)`` and ``y <= r(2) and r(7)``."""
    data = read(Path(__file__).with_name("register.ghw"), label="y")
    bits = dict(zip(data.names, data.x.T < 0, strict=True))
    np.testing.assert_array_equal(data.y < 0, bits["r[1]"] & bits["r[6]"])
    assert (len(data.y), data.time_unit) == (601, "fs") and "numbered from 0" in data.notes[0]


def test_an_fst_file_reads_as_the_dump_that_it_was_made_from():
    """GTKWave's ``vcd2fst`` made it from the book's dump."""
    ours = read(Path(__file__).with_name("monitor.fst"), label="fault")
    theirs = read(tj.results_folder() / "logs/monitor.vcd", label="fault")
    assert (ours.names, ours.time_unit) == (theirs.names, theirs.time_unit)
    np.testing.assert_array_equal(
        np.c_[ours.x, ours.y, ours.times], np.c_[theirs.x, theirs.y, theirs.times]
    )


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S"])
@pytest.mark.parametrize("order", ["in order", "newest first", "by signal"])
def test_the_hour_that_is_repeated_as_summer_time_ends(load, order, form):
    start = pd.Timestamp("2024-10-27 00:30", tz="Europe/Berlin")
    events = [
        ((start + pd.Timedelta(seconds=30 * t)).strftime(form), *rest)
        for t, *rest in LISTS[order][1:]
    ]
    data = load([HEADER, *events], label="y")
    assert_states(data)
    np.testing.assert_array_equal(np.diff(data.times), 60)
    assert "the hour from 2024-10-27 02:00 comes twice" in " ".join(data.notes)


@pytest.mark.parametrize("zone", ["", "+00:00"])
def test_a_table_counts_the_repeated_hour_twice_unless_it_has_a_zone(load, zone):
    times = pd.date_range("2024-10-27 00:30", periods=300, freq="min", tz="Europe/Berlin")
    rows = [(f"{t:%F %T}{zone}", *row) for t, row in zip(times, BITS, strict=True)]
    steps = np.diff(load([("time", *NAMES), *rows]).times)
    assert set(steps) == ({60, -3540} if zone else {60})


def test_a_list_may_start_in_the_repeated_hour(load):
    start = pd.Timestamp("2024-10-27 00:20Z").tz_convert("Europe/Berlin")
    events = [(f"{start + pd.Timedelta(seconds=30 * t):%F %T}", *rest) for t, *rest in EVENTS]
    np.testing.assert_array_equal(load([HEADER, *events], label="y").times, 60 * np.arange(300))


def test_a_list_by_signal_that_starts_on_such_a_night_repeats_no_hour(load):
    start = pd.Timestamp("2024-10-27 02:00")
    events = [(start + pd.Timedelta(seconds=30 * t), *rest) for t, *rest in LISTS["by signal"][1:]]
    early = [(start, "e", "on"), (start + pd.Timedelta(minutes=40), "e", "off")]
    data = load([HEADER, *early, *events], label="y")
    np.testing.assert_array_equal(data.times, 60 * np.arange(300))


@pytest.mark.parametrize("name", ["monitor.fst", "register.ghw"])
def test_a_binary_dump_that_is_cut_short_gets_one_line(tmp_path, capfd, name):
    content = Path(__file__).with_name(name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match=r"^.*cannot be read as (FST|GHW): .*$"):
        read(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_a_string_adds_no_row(load):
    content = dump().replace("$var real", "$var string 0 w s $end $var real") + " #700 sIDLE w"
    assert len(load(content, label="y", scope="dut").y) == 300


def test_a_faulty_dump(load, monkeypatch, capfd):
    for content, options, message in (
        (dump(), {"scope": "dot"}, "did you mean 'dut'|the modules are 'bench'"),
        (dump().replace(" out ", " a "), {"label": "a"}, "'a' could be 'bench.dut.a', "),
        (dump() + "\n#3 1!", {}, "line 307: the time goes back, from #601 to #3"),
        (dump().replace("#21 ", "$comment\n$end b1\n# #2 "), {}, "line 18: the time goes back"),
        (dump().replace("1 % out", "1 o out"), {"label": "out"}, "'out', is x, z or a word"),
        (dump().replace("$var reg", "$var port"), {}, "an extended VCD"),
        (dump() + "\n@@", {}, "line 307: cannot be read as VCD: .*@@"),
        (dump().replace("#21 ", "#20.5 "), {}, "line 16: cannot be read as VCD: .*whole"),
    ):
        with pytest.raises(ValueError, match=message):
            load(content, **options)
    assert capfd.readouterr() == ("", "")
    monkeypatch.setattr(_columns, "MAX_CELLS", 1000)
    with pytest.raises(ValueError, match=r"1,000 cells.*--scope"):
        load(dump())


def test_parquet(tmp_path):
    path = tmp_path / "log.parquet"
    FRAME.set_index(pd.date_range("2024", periods=300, freq="250ms", tz="UTC")).to_parquet(path)
    assert_states(read(path))
    np.testing.assert_allclose(read(path).times, np.arange(300) / 4)
    pd.DataFrame(EVENTS, columns=HEADER).astype({"name": "category"}).to_parquet(path)
    assert_states(read(path, label="y"))


@pytest.mark.parametrize(
    "arguments",
    [
        (FRAME,),
        (FRAME[NAMES[::-1]].assign(volts=np.sin(range(2, 302))), "y"),
        (FRAME, FRAME.y),
        (FRAME[NAMES[:4]].astype("Int64"), BITS[:, 4].astype(int)),
        (pa.table(FRAME), "y"),
        (pd.DataFrame(EVENTS, columns=HEADER), "y"),
    ],
)
def test_a_data_frame(arguments):
    result = tj.fit(*arguments)
    assert sorted(result.support_names) == ["b", "d"] and not result.alternatives
    np.testing.assert_array_equal(result.predict(FRAME) < 0, BITS[:, 4])


def test_numbered_columns_are_named_as_those_of_an_array():
    assert tj.fit(pd.DataFrame(WALK), WALK[:, 1] * WALK[:, 3]).support_names == ("x1", "x3")


def test_a_frame_with_an_index_of_times_has_its_lag_in_seconds():
    frame = FRAME.set_index(pd.date_range("2024", periods=300, freq="100ms"))
    result = tj.fit(frame.assign(y=frame.y.shift(2, fill_value=False)))
    assert (result.support_names, result.lag, result.lag_unit) == (("b", "d"), 0.2, "s")
