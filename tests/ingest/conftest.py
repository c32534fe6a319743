import pytest

from bipnet.ingest.log import read_log
from bipnet.ingest.settings import InputSettings


@pytest.fixture
def read(tmp_path):
    def read(events, items=None, **named):
        paths = []
        for name, text in (("events.csv", events), ("items.csv", items)):
            if text is not None:
                paths.append(tmp_path / name)
                paths[-1].write_bytes(text.encode() if isinstance(text, str) else text)
        return read_log(*paths, settings=InputSettings(**named))

    return read
