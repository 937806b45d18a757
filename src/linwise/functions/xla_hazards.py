"""Finds where XLA would differ from a graph beyond rounding: by an error missed, or a draw.

XLA clamps an index that is out of range. One that follows from shapes and constants alone is
checked by a graph's first call, so only those that depend on data rule XLA out.
"""

import re
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from typing import Any

import tensorflow as tf

from linwise.functions import xla_rewrites
from linwise.functions.graphs import ASSERTIONS, STATELESS_DRAWS, op_types

_FAIL_IF_SINGULAR = {"MatrixInverse", "MatrixSolve", "MatrixSolveLs", "Lu", "TridiagonalSolve"}
_FAIL_IF_SINGULAR |= {"Cholesky"}
_SIZED_BY_DATA = re.compile(r"Where|Unique.*|ListDiff|Range|NonMaxSuppression.*")
_ORDER_NAN = re.compile(r".*TopK.*|Bucketize|.*(Segment|Scatter(Nd)?)(Max|Min)")
_ITERATIONS = {"SelfAdjointEigV2", "Svd"}
_SAME_DRAWS = {"StatelessRandomUniformFullIntV2", "StatelessRandomUniformIntV2"}
_SHAPES = {"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"}
_SHAPES |= {"TensorListLength", "TensorListElementShape"}
# An op's inputs of these types are the values that it works on. Its other integers say where.
_VALUE_TYPES = {"T", "dtype", "Tparams", "element_dtype", "SrcT", "Tseed"}
_TAKE_ANY_INTEGERS = re.compile(r"OneHot|Rng\w*Skip")
_SEEDS = {"key", "counter", "alg", "algorithm"}
_FAIL_FOR_SOME_INTEGERS = re.compile(r"(Floor|Truncate)?(Div|Mod)|Pow")  # In their second input.
_INDEXING = re.compile(r"Gather|Scatter|Segment|Stitch|Sparse|While|TopK|Bincount")


class _Hazard(Exception):  # noqa: N818
    """With the reason."""


def why_xla_would_differ(graph: Any) -> str | None:
    definition = graph.as_graph_def()
    walk = _Walk(graph, {f.signature.name: f for f in definition.library.function})
    try:
        walk.follow(definition.node, {tensor.op.name: [True] for tensor in graph.inputs}, False)
    except _Hazard as hazard:
        return str(hazard)
    return None


def has_indices(graph: Any) -> bool:
    """Then the first call at each size is the graph's, which raises if they do not fit it."""
    return any(map(_INDEXING.search, op_types(graph)))


class _Walk:
    """For each tensor, it tells whether the value depends on data."""

    def __init__(self, graph: Any, functions: dict[str, Any]) -> None:
        self._graph, self._functions = graph, functions
        self._known: dict[tuple[Any, ...], list[bool]] = {}

    def follow(self, nodes: Any, found: dict[str, list[bool]], is_nested: bool) -> None:
        """`found` has the arguments, and gets each node's outputs."""
        for node in _in_order(nodes):
            if node.name not in found:
                inputs = [_look_up(found, name) for name in node.input if name[0] != "^"]
                found[node.name] = self._outputs(node, inputs, is_nested)

    def _call(self, name: str, inputs: Sequence[bool], is_nested: bool) -> list[bool]:
        if (key := (name, *inputs, is_nested)) not in self._known:
            function = self._functions[name]
            pairs = zip(function.signature.input_arg, inputs, strict=False)
            self.follow(function.node_def, found := {x.name: [y] for x, y in pairs}, is_nested)
            outputs = (function.ret[x.name] for x in function.signature.output_arg)
            self._known[key] = [_look_up(found, output) for output in outputs]
        return self._known[key]

    def _outputs(self, node: Any, inputs: list[bool], is_nested: bool) -> list[bool]:
        """One stands for all, unless the node calls a function."""
        kind = node.op.removeprefix("Stateless")
        if kind == "While":
            return self._loop(node, inputs, is_nested)
        called = _called_by(node)
        if kind in ("If", "Case"):
            if inputs[0] and any(map(self._has_indices, called)):
                raise _Hazard("XLA would not check the indices in a branch that data chooses")
            branches = [self._call(name, inputs[1:], is_nested) for name in called]
            return [inputs[0] or any(each) for each in zip(*branches, strict=True)]
        if kind.endswith("PartitionedCall") or node.op in self._functions:
            return self._call(called[0] if called else node.op, inputs, is_nested=True)
        definition = self._graph.op_def_for_type(node.op)
        if reason := _hazard_of(node, definition, inputs, is_nested):
            raise _Hazard(reason)
        has_state = definition.is_stateful and kind != "Const"
        return [kind not in _SHAPES and (has_state or any(inputs))]

    def _has_indices(self, function: str) -> bool:
        return any(
            _INDEXING.search(node.op) or any(map(self._has_indices, _called_by(node)))
            for node in self._functions[function].node_def
        )

    def _loop(self, node: Any, state: list[bool], is_nested: bool) -> list[bool]:
        body, condition = (node.attr[name].func.name for name in ("body", "cond"))
        while True:
            # If data ends the loop, it decides how far a counter gets.
            is_open_ended = any(self._call(condition, state, is_nested))
            pairs = zip(state, self._call(body, state, is_nested), strict=True)
            if (after := [is_open_ended or any(pair) for pair in pairs]) == state:
                return state
            state = after


def _called_by(node: Any) -> list[str]:
    return [f.name for x in node.attr.values() for f in (x.func, *x.list.func) if f.name]


def _hazard_of(node: Any, definition: Any, inputs: Sequence[bool], is_nested: bool) -> str | None:
    kind = node.op
    if kind in ASSERTIONS:
        return "XLA would drop the graph's assertions"
    if kind in _FAIL_IF_SINGULAR:
        return f"XLA's {kind} may give no sign of a singular matrix"
    if kind in _ITERATIONS:
        return f"XLA's {kind} stops short of working precision, and picks other signs"
    dtypes = {name: tf.as_dtype(x.type) for name, x in node.attr.items() if x.type}
    has_floats = any(inputs) and any(dtype.is_floating for dtype in dtypes.values())
    if any(inputs) and _SIZED_BY_DATA.fullmatch(kind):
        return f"XLA would not check what is done with the size of {kind}, which depends on data"
    if has_floats and _ORDER_NAN.fullmatch(kind):
        return f"XLA's {kind} orders NaN differently"
    if has_floats and kind == "Cast" and dtypes["DstT"].is_integer:
        return "XLA's Cast gives other integers for floats that are out of range"
    if is_nested and ((has_floats and kind in xla_rewrites.EXTREMES) or kind in xla_rewrites.DRAWS):
        return f"XLA's {kind} would give other results inside another tf.function"
    if STATELESS_DRAWS.fullmatch(kind) and kind not in (*_SAME_DRAWS, *xla_rewrites.DRAWS):
        return f"XLA's {kind} would draw other numbers"
    for place, (argument, dtype) in enumerate(_arguments(node, definition)):
        is_index = argument.type_attr not in _VALUE_TYPES and argument.name not in _SEEDS
        is_risky = is_index or (place == 1 and _FAIL_FOR_SOME_INTEGERS.fullmatch(kind))
        is_integer = dtype and tf.as_dtype(dtype).is_integer
        if inputs[place] and is_integer and is_risky and not _TAKE_ANY_INTEGERS.fullmatch(kind):
            return f"XLA's {kind} would not check that `{argument.name}` is in range"
    return None


def _arguments(node: Any, definition: Any) -> Iterator[tuple[Any, int]]:
    """For each input, its definition and its dtype, or 0 if it is one of a mixed list."""
    defaults = {attribute.name: attribute.default_value for attribute in definition.attr}

    def attribute(name: str) -> Any:
        return node.attr.get(name) or defaults[name]

    for argument in definition.input_arg:
        if argument.type_list_attr:
            yield from [(argument, 0)] * len(attribute(argument.type_list_attr).list.type)
        else:
            dtype = argument.type or attribute(argument.type_attr).type
            count = attribute(argument.number_attr).i if argument.number_attr else 1
            yield from [(argument, dtype)] * count


def _look_up(found: dict[str, list[bool]], tensor: str) -> bool:
    """A tensor is `node`, `node:2`, or in a function `node:output:2`."""
    name, *rest = tensor.split(":")
    outputs = found[name]
    return outputs[int(rest[-1]) if rest and outputs[1:] else 0]


def _in_order(nodes: Any) -> Iterator[Any]:
    """Each after those that it reads."""
    by_name = {node.name: node for node in nodes}
    sources = {x.name: [name.lstrip("^").partition(":")[0] for name in x.input] for x in nodes}
    return (by_name[x] for x in TopologicalSorter(sources).static_order() if x in by_name)
