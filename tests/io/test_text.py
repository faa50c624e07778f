import csv

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import desnow
from desnow import DesnowError, PointCloud
from tests.clouds import assert_same_fields

ROWS = [[1.5, -2.25, 0.125, 7], [10.0, 3.5, -1.75, 0], [-4.5, 0.001, 2.0, 255]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read_text(text, **options):
        path = tmp_path_factory.getbasetemp() / "points.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return desnow.read(path, **options)

    return read_text


@settings(max_examples=400)
@given(
    style=st.sampled_from(
        [
            (",", "."),
            (", ", "."),
            (";", "."),
            (";", ","),
            ("\t", "."),
            ("\t", ","),
            (" ", "."),
            ("   ", ","),
        ]
    ),
    header=st.sampled_from(
        [
            None,
            "x y z intensity",
            "//X Y Z Scalar_Intensity",
            '"X" "Y" "Z" "Reflectivity"',
            "#x y z i",
        ]
    ),
    title=st.sampled_from(
        ["", "Winter drive", "Scan 12 of 5 January 2024", "# exported at 12:00, run 3"]
    ),
    mark=st.sampled_from(["", "\ufeff"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]),
    trailing=st.booleans(),
)
def test_text_as_people_save_it(read, style, header, title, mark, ending, trailing):
    delimiter, decimal = style
    lines = [title] if title else []
    lines += [delimiter.join(header.split())] if header else []
    lines += [
        delimiter.join(str(value).replace(".", decimal) for value in row) + delimiter * trailing
        for row in ROWS
    ]
    cloud = read(mark + ending.join(lines) + ending)
    assert np.c_[cloud.xyz, cloud.intensity].tolist() == ROWS


def test_cloudcompares_count_and_a_spreadsheets_blank_rows(read):
    assert len(read("//X,Y,Z\n2\n1,2,3\n,,\n4,5,6\n")) == 2


def test_a_spreadsheets_minus_sign_and_missing_value(read):
    np.testing.assert_array_equal(read("−1.5,2,3\n4,n/a,6\n").xyz, [[-1.5, 2, 3], [4, np.nan, 6]])


def test_quoted_decimal_commas(read):
    assert read('x,y,z\n"1,5","2,5",3\n').xyz.tolist() == [[1.5, 2.5, 3]]


def test_times_text_and_gaps_survive(read, tmp_path):
    cloud = read(
        't;x;y;z;what;speed\n1700000000123456789;1,5;2;3;"a; b";\n1700000000123456790;4;5;6;c;0,5\n'
    )
    assert cloud["t"].tolist() == [1700000000123456789, 1700000000123456790]
    assert cloud["what"].tolist() == ["a; b", "c"]
    desnow.write(tmp_path / "a.csv", cloud)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == '1700000000123456789;1,5;2;3;"a; b";'
    assert_same_fields(desnow.read(tmp_path / "a.csv"), cloud)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n4,5\n", "line 3: has 2 values"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2: has 6 values"),
        ("1,5,2,5,3,5\n2,5,1,5,0,5\n", "commas may be decimal marks"),
        ("x;y;z\n1,234;2.5;3\n", "one decimal mark"),
        ("1.5 2 3\n4 five 6\n7 8 9\n", "line 2: 'five'"),
        ("x,y,z\n1,2,3\n#REF!,5,6\n", "line 3: '#REF!'"),
        ("1.5x,2,3\n4,5,6\n", "line 1: '1.5x'"),
        ("east,north,up\n1,2,3\n", "`columns=`"),
        ("x (mm),y (mm),z (mm)\n1,2,3\n", "in metres"),
        ("1288000000.5,1,2,3,9\n1288000000.6,4,5,6,9\n", "looks like a time"),
        ("x,y,z\n1,2,3\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(read, text, message):
    with pytest.raises(DesnowError, match=message):
        read(text)


def test_stated_columns_settle_it(read):
    assert read("east,north,up\n1,2,3\n", columns="y,x,z").xyz.tolist() == [[2, 1, 3]]


@pytest.mark.parametrize("suffix", ["csv", "xyz"])
@given(xyz=arrays(float, st.tuples(st.integers(0, 6), st.just(3))), extra=st.booleans())
def test_values_round_trip_exactly(tmp_path_factory, suffix, xyz, extra):
    fields = dict(zip("xyz", xyz.T, strict=True)) | ({"ring": np.arange(len(xyz))} if extra else {})
    path = tmp_path_factory.getbasetemp() / f"round.{suffix}"
    desnow.write(path, cloud := PointCloud.from_fields(fields))
    assert_same_fields(desnow.read(path), cloud, types=False)


@settings(max_examples=300)
@given(place=st.integers(8, 49), byte=st.integers(0, 255) | st.sampled_from(b'#",; \n'))
def test_damage_gives_an_error_and_never_a_shorter_cloud(read, place, byte):
    content = b"x,y,z,i\n1.5,-2.25,0.125,7\n10.0,3.5,-1.75,0\n4,5,6,8\n"
    assume(content[place - 1 : place] + bytes([byte]) != b"\n#")  # That makes a valid comment.
    try:
        count = len(read(content[:place] + bytes([byte]) + content[place + 1 :]))
    except DesnowError:
        return
    assert count == 3


@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
def test_text_stays_text_in_a_spreadsheet(tmp_path):
    desnow.write(
        tmp_path / "a.csv",
        PointCloud.from_fields({"x": [-1.0], "y": [2], "z": [3], "=A1": ["@SUM(1,2)"]}),
    )
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["x", "y", "z", "'=A1"],
        ["-1.0", "2", "3", "'@SUM(1,2)"],
    ]


def test_a_column_that_starts_with_a_whole_number_keeps_its_later_fractions(tmp_path):
    (path := tmp_path / "points.csv").write_text("x,y,z,intensity\n1,2,3,0\n4,5,6,0.75\n")
    assert desnow.read(path).intensity.tolist() == [0, 0.75]
