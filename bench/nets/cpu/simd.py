"""Vectors of float32 for Numba, which does not vectorise short loops over several arrays by itself.

Numba's cache follows the file of each kernel only: after editing this one, delete __pycache__.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import torch
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

# Numba files its cache by these same features, so machines that share a cache never mix widths.
AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 32 if AVX512 else 16  # two registers, so that six sums keep the multipliers busy
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits of a float32

helper = numba.njit(error_model="numpy")
inline = numba.njit(inline="always", error_model="numpy")


def kernel(loops: Callable[..., None]) -> Callable[..., None]:
    """Compile `loops` over arrays, to be called with contiguous tensors and to use as many threads as torch."""
    compiled = numba.njit(loops, parallel=True, cache=True, error_model="numpy")

    @wraps(loops)
    def call(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        compiled(*(a.detach().numpy() if isinstance(a, torch.Tensor) else a for a in arguments))
        if torch.get_num_threads() != threads:  # the two share OpenMP, whose count Numba resets as it starts
            torch.set_num_threads(threads)

    return call


class _Vector(types.Type):
    pass


_vector = _Vector("Vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number is repeated in every lane."""

    def widen(value: Any, kind: Any) -> Any:
        number = context.cast(builder, value, kind, types.float32)
        return builder.shuffle_vector(
            builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0)), _FLOATS(None), _INTEGERS(None)
        )

    return [v if kind == _vector else widen(v, kind) for v, kind in zip(values, signature.args, strict=True)]


def _lanewise(emit: Callable[..., Any]) -> Any:
    """A function of two vectors or numbers, from the LLVM instructions that `emit(builder, a, b)` writes."""

    def typed(typing: Any, a: Any, b: Any) -> Any:
        return _vector(a, b), lambda context, builder, *call: emit(builder, *_operands(context, builder, *call))

    return intrinsic(typed)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    function = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: function(a, b)) if _vector in (a, b) else None)


for _symbol in (operator.add, operator.sub, operator.mul, operator.truediv):
    _define(_symbol, "f" + _symbol.__name__[-3:])

minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
at_least = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">=", a, b), _FLOATS))  # 1 or 0


@_lanewise
def _times_power_of_two(builder: Any, x: Any, rounded: Any) -> Any:
    """x · 2^n, given n + _ROUNDER."""
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(x, _INTEGERS), exponent), _FLOATS)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any = None) -> Any:
    array = signature.args[0]
    element = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(element, (kind or ir.VectorType(context.get_data_type(array.dtype), LANES)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """LANES consecutive float32 or int16 values, from a flat index into a contiguous array. Nothing checks bounds."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        values = builder.load(_address(context, builder, *call), align=2)
        return values if array.dtype == types.float32 else builder.sitofp(values, _FLOATS)

    if array.layout == "C" and array.dtype in (types.float32, types.int16):
        return _vector(array, types.intp), emit


@intrinsic
def scalar(typing: Any, array: Any, index: Any) -> Any:
    """One value, by its flat index."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, call[0], call[1], ir.FloatType()))

    return types.float32(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    if array.layout == "C" and array.dtype == types.float32:
        return types.void(array, types.intp, _vector), emit


@intrinsic
def zeros(typing: Any) -> Any:
    return _vector(), lambda *call: _FLOATS(None)


@inline
def sigmoid(x: Any) -> Any:
    """1/(1 + 2^y), y = −x/log 2, with 2^y = 2^n · 2^r for an integer n and a Taylor series in |r| ≤ ½."""
    y = minimum(maximum(x * -1.4426950408889634, -60), 60)
    rounded = y + _ROUNDER
    r = (y - (rounded - _ROUNDER)) * 0.6931471805599453
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return 1 / (1 + _times_power_of_two(series, rounded))
