import numpy as np
import pytest
import torch

from autofs import UserError
from autofs_plugins._devices import in_double
from autofs_plugins.spca_net import SPCANet


class OnAppleGpu(torch.Tensor):
    is_mps = True

    def double(self):
        raise TypeError("The MPS framework doesn't support float64.")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_a_device_without_doubles_lends_its_values_to_the_cpu():
    assert in_double(torch.ones(2).as_subclass(OnAppleGpu)).dtype == torch.float64


def test_a_device_that_is_not_there_is_named():
    with pytest.raises(UserError, match="spca_net cannot use the device 'cuda:99'"):
        SPCANet(k=2, device="cuda:99").fit(np.eye(5))
