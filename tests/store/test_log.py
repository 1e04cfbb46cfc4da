import codecs
import json
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentkernel import StoreDamagedError
from agentkernel.entries import Record
from agentkernel.entries.session import Header, News
from agentkernel.store.log import Log, encode, first_record


def news(number, text="héllo\nworld"):
    return Record(number, number - 1, time.time(), News(text=text))


RECORDS = [first_record(), news(1), news(2), news(3)]
WHOLE = encode(RECORDS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def test_each_line_is_json():
    assert [json.loads(line)["id"] for line in WHOLE.splitlines()] == [0, 1, 2, 3]


def test_a_log_cut_at_any_byte_keeps_its_whole_lines_and_takes_more(path):
    for cut in range(WHOLE.index(b"\n"), len(WHOLE) + 1):
        path.write_bytes(WHOLE[:cut])
        log = Log(path)
        kept = log.load()
        assert kept == RECORDS[: WHOLE[: cut + 1].count(b"\n")]
        torn = WHOLE[len(encode(kept)) : cut]
        assert (log.set_aside.read_bytes() if log.set_aside else b"") == torn
        added = news(len(kept), "after the crash")
        log.append([added], sync=False)
        assert Log(path).load() == [*kept, added]


def test_a_flipped_byte_in_the_middle_is_reported_and_left_alone(path):
    lines = WHOLE.splitlines(keepends=True)
    for at in range(len(lines[0]), len(lines[0]) + len(lines[1])):
        damaged = WHOLE[:at] + bytes([WHOLE[at] ^ 1]) + WHOLE[at + 1 :]
        path.write_bytes(damaged)
        with pytest.raises(StoreDamagedError, match=r"Line 2 of .*log\.jsonl"):
            Log(path).load()
        assert path.read_bytes() == damaged


@pytest.mark.parametrize("order", [(0, 2, 3), (0, 1, 1, 2), (1, 2), ()])
def test_a_missing_or_repeated_line_is_reported(path, order):
    path.write_bytes(encode(RECORDS[index] for index in order))
    with pytest.raises(StoreDamagedError):
        Log(path).load()


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(encode([Record(0, None, 0.0, Header(format=99))]))
    with pytest.raises(StoreDamagedError, match="Upgrade"):
        Log(path).load()


def test_a_bom_crlf_and_blank_lines_change_nothing(path):
    path.write_bytes(codecs.BOM_UTF8 + WHOLE.replace(b"\n", b"\r\n") + b"\r\n")
    log = Log(path)
    assert log.load() == RECORDS
    log.append([news(4)])
    assert len(Log(path).load()) == 5


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(WHOLE)), st.integers(0, 200), st.binary(max_size=40))
def test_any_damage_gives_a_clear_error_or_true_records(path, start, length, noise):
    path.write_bytes(WHOLE[:start] + noise + WHOLE[start + length :])
    try:
        records = Log(path).load()
    except StoreDamagedError as error:
        assert str(path) in str(error)
    else:
        assert records == RECORDS[: len(records)]
