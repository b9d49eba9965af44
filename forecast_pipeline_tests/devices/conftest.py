import pytest
import torch


@pytest.fixture
def untouched_gpu(monkeypatch):
    """PyTorch believes that it has a GPU, and every call that would open it is an error."""
    opened = []

    def open_it(*_):
        opened.append(True)
        raise AssertionError("The GPU was opened.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch._C, "_accelerator_getAccelerator", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch._C, "_accelerator_getDeviceIndex", open_it)
    monkeypatch.setattr(torch._C, "_accelerator_getStream", open_it)
    monkeypatch.setattr(torch.cuda, "_lazy_init", open_it)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", open_it)
    yield
    assert not opened
