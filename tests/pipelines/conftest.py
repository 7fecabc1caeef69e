import inspect
from types import SimpleNamespace

import pytest
from kfp.dsl import pipeline_task


@pytest.fixture(autouse=True, scope="package")
def quick_task_settings():
    """For each setting of a task, kfp reads the source of the whole stack, only to name its caller in an error.

    Under pytest, that takes ten seconds for a pipeline.
    """
    without_stack = SimpleNamespace(**{**vars(inspect), "stack": lambda: [None, (None, None, None, "This method")]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline_task, "inspect", without_stack)
        yield
