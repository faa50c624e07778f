import array
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import desnow
from tests.batch.bags import PADDED, Ros, blanked_with, padded_rows
from tests.clouds import as_map
from tests.drives import STRICT, drive
from tests.live.graph import odd_messages


@pytest.fixture(scope="module")
def warm():
    return desnow.MessageCleaner()


@pytest.mark.parametrize(
    "container", [np.array, bytes, lambda data: array.array("B", data.tobytes())]
)
def test_a_message_comes_back_cleaned_in_its_own_types(fall, container):
    rows = padded_rows(fall.cloud.xyz)
    message = Ros("sqlite").cloud(rows)
    message.data = container(message.data)
    cleaned, kept = desnow.MessageCleaner()(message), ~desnow.detect(fall.cloud.xyz)
    assert type(cleaned.data) is type(message.data)
    assert np.frombuffer(cleaned.data, rows.dtype).tolist() == rows[kept].tolist()
    assert (cleaned.width, cleaned.header, message.width) == (kept.sum(), message.header, len(rows))


@pytest.mark.parametrize("marker", [0, np.nan])
def test_a_topics_marker_holds_for_its_later_scans(fall, marker):
    ros, cleaner = Ros("sqlite"), desnow.MessageCleaner()
    full, marked = ros.organised(fall.cloud.xyz), ros.organised(fall.cloud.xyz, marker)
    for message, expected in ((full, 0), (marked, marker), (full, marker)):
        cleaned = cleaner(message)
        np.testing.assert_array_equal(blanked_with(message, cleaned), [expected])
        assert cleaned.is_dense == (expected == 0)


def test_a_scan_that_cannot_be_judged_comes_back_unchanged(fall):
    ros, cleaner = Ros("sqlite"), desnow.MessageCleaner()
    far = ros.cloud(padded_rows(as_map(fall.cloud.xyz) + 5000))
    with pytest.warns(desnow.DesnowWarning, match="passed on unchanged.*origin="):
        assert cleaner(far).data is far.data
    assert cleaner.result is None
    cleaner(ros.cloud(padded_rows(fall.cloud.xyz)))
    assert cleaner.result.weather.level != "clear"
    with pytest.warns(desnow.DesnowWarning, match="where the sensor was"):
        assert cleaner(far).width == far.width


@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
def test_odd_messages_change_nothing_for_the_rest():
    ros, scans = Ros("sqlite"), [each.rows[:, :3] for each in drive()]
    undisturbed, disturbed = (desnow.MessageCleaner(STRICT, memory=3) for _ in range(2))
    spared = 0
    for xyz in scans:
        for odd in odd_messages(ros, xyz):
            disturbed(odd)
        message = ros.cloud(padded_rows(xyz))
        assert bytes(disturbed(message).data) == bytes(undisturbed(message).data)
        spared += desnow.detect(xyz, STRICT).sum() - disturbed.result.snow.sum()
    assert spared > 0  # So memory was at work.


@pytest.mark.filterwarnings("ignore::desnow.DesnowWarning")
@given(
    st.dictionaries(
        st.sampled_from(["height", "width", "point_step", "row_step"]),
        st.sampled_from([0, 1, 3, 32, 50, 2**31]),
    ),
    st.tuples(st.sampled_from(["x", "y", "", "ring"]), *[st.sampled_from([0, 1, 7, 2**31])] * 3),
    st.binary(min_size=1600, max_size=1600),
)
def test_no_message_raises_an_error(warm, sizes, field, content):
    ros = Ros("sqlite")
    message = replace(ros.cloud(np.frombuffer(content, PADDED)), **sizes)
    message.fields.append(ros.make("sensor_msgs/PointField", *field))
    cleaned = warm(message)
    assert cleaned.header == message.header
    assert len(cleaned.data) <= len(message.data)


def test_a_changed_layout_has_its_own_marker(fall):
    ros, cleaner = Ros("sqlite"), desnow.MessageCleaner()
    cleaner(ros.organised(fall.cloud.xyz, 0))
    other = ros.organised(fall.cloud.xyz, np.nan)
    other.fields.pop()
    np.testing.assert_array_equal(blanked_with(other, cleaner(other)), [np.nan])
