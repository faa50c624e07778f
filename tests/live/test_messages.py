import array

import numpy as np
import pytest

import desnow
from tests.batch.bags import Ros, blanked_with, padded_rows
from tests.clouds import as_map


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


def test_only_the_first_scans_can_be_refused(fall):
    ros, cleaner = Ros("sqlite"), desnow.MessageCleaner()
    far = ros.cloud(padded_rows(as_map(fall.cloud.xyz) + 5000))
    with pytest.raises(desnow.DesnowError, match="origin="):
        cleaner(far)
    cleaner(ros.cloud(padded_rows(fall.cloud.xyz)))
    with pytest.warns(desnow.DesnowWarning, match="where the sensor was"):
        assert cleaner(far).width == far.width
