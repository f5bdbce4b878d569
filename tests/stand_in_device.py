"""A device named `standin`, which tests where tensors are placed on a machine with no GPU.

Its tensors hold CPU data, and compute as the CPU does. Like a GPU's, they refuse to be mixed with
CPU tensors or to become NumPy arrays. Importing this module registers the device for good, so use
it in a process of its own:

    run_on_stand_in(function, *arguments)   # from stand_in_process.py

`COUNTS["operations"]` counts what ran there, and `COUNTS["waits"]` how often a GPU would have had
to finish its work before the program could go on.
"""

import contextlib
from collections import Counter

import torch
from torch.utils import _pytree, backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing

backend_registration._setup_privateuseone_for_python_backend("standin")
DEVICE = torch.device("standin", 0)
COUNTS = Counter()

aten = torch.ops.aten
_TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_NEED_THE_RESULT = {
    *(aten._local_scalar_dense, aten.is_nonzero, aten.equal, aten.allclose),
    *(aten.nonzero, aten.bincount, aten.masked_select, aten._unique2),
}


class StandInTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"StandInTensor({self.held})"

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert standin:0 device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()

    # With these two, `Module.to` keeps each parameter the same object, as it does for a GPU.

    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return StandInTensor(inner["held"])

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs, kind = kwargs or {}, operation.overloadpacket
        if kind is not aten.copy_:
            _refuse_cpu_tensors(operation, args, kwargs)
        leaves_device = torch.device(kwargs.get("device") or DEVICE).type == "cpu"
        leaves_device |= kind is aten.copy_ and not isinstance(args[0], cls)
        picks_by_mask = kind is aten.index and any(
            each is not None and each.dtype == torch.bool for each in args[1]
        )
        COUNTS["operations"] += 1
        COUNTS["waits"] += leaves_device or picks_by_mask or kind in _NEED_THE_RESULT

        held, keywords = _pytree.tree_map_only(cls, lambda each: each.held, (args, kwargs))
        if "device" in keywords:
            keywords["device"] = "cpu"
        result = operation(*held, **keywords)
        if leaves_device or result is None:
            return result
        result = _pytree.tree_map_only(torch.Tensor, cls, result)
        return return_and_correct_aliasing(operation, args, kwargs, result)


def _refuse_cpu_tensors(operation, args, kwargs):
    """As on a GPU, a single number may be on the CPU, and so may indices into a device's tensor."""
    if operation.overloadpacket in _TAKE_CPU_INDICES and isinstance(args[0], StandInTensor):
        args = args[:1] + args[2:]
    for each in _pytree.tree_leaves((args, kwargs)):
        if torch.is_tensor(each) and not isinstance(each, StandInTensor) and each.ndim:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"standin:0 and cpu, in {operation}"
            )


def _empty(size, dtype=None, memory_format=None, **_):
    return StandInTensor(torch.empty(size, dtype=dtype, memory_format=memory_format))


def _empty_strided(size, stride, dtype=None, **_):
    return StandInTensor(torch.empty_strided(size, stride, dtype=dtype))


def _copy_from(source, target, non_blocking=False):
    getattr(target, "held", target).copy_(getattr(source, "held", source))
    return target


def _arange(start, end, step=1, dtype=None, **_):
    return StandInTensor(torch.arange(start, end, step, dtype=dtype))


def _eye(rows, cols=None, dtype=None, **_):
    return StandInTensor(torch.eye(rows, cols or rows, dtype=dtype))


_library = torch.library.Library("aten", "IMPL")
for _name, _function in {
    "empty.memory_format": _empty,
    "empty_strided": _empty_strided,
    "_copy_from": _copy_from,
    # Torch's own versions of these resize an empty tensor, which a wrapper cannot follow.
    "arange": lambda end, **keywords: _arange(0, end, **keywords),
    "arange.start": _arange,
    "arange.start_step": _arange,
    "eye": _eye,
    "eye.m": _eye,
}.items():
    _library.impl(_name, _function, "PrivateUse1")


@contextlib.contextmanager
def _in_this_thread():
    """Autograd would give the device a thread of its own, which a Python backend cannot have."""
    with torch.autograd.set_multithreading_enabled(False):
        yield


torch.autograd.grad = _in_this_thread()(torch.autograd.grad)
torch.autograd.backward = _in_this_thread()(torch.autograd.backward)
torch.standin.get_amp_supported_dtype = lambda: [torch.bfloat16]
