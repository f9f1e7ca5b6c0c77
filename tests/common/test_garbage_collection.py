import gc

import pytest

from common.garbage_collection import pause_garbage_collection


def test_pause_restores_collection_after_error_and_keeps_frozen_objects():
    assert gc.get_freeze_count()  # conftest.py freezes the imported libraries.
    with pytest.raises(ValueError), pause_garbage_collection():
        with pause_garbage_collection():
            pass
        assert not gc.isenabled()
        raise ValueError
    assert gc.isenabled()
    assert gc.get_freeze_count()
