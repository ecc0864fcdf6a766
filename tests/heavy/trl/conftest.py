import os

import pytest

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True)
def _ladders_from_the_first():
    from support.ladder import forget_openings

    forget_openings()
