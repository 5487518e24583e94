"""Reading the loss of a request."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.sample import Summary
from symstat.api.requests import Request
from symstat.builder.build import build_model, read_formula_in
from symstat.errors import InputError
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel, Target


def build_model_with_loss(request: Request, expressions: Sequence[Any]) -> StatisticalModel:
    """Build the model, with new names in `expressions` and the loss, except the action, as
    constants.
    """
    if request["loss"] is not None:
        action = request["action"] or "a"
        loss = read_formula_in(build_model(request.declaration, expressions), request["loss"])
        expressions = [
            *expressions,
            *(s for s in sp.ordered(loss.free_symbols) if s.name != action),
        ]
    return build_model(request.declaration, expressions)


def read_losses(
    model: StatisticalModel, targets: Sequence[Target], request: Request
) -> list[tuple[Target, Loss]]:
    """Return the squared error for each of `targets`, or the request's loss for its one target."""
    name = request["action"] or "a"
    if request["loss"] is None:
        a = model.create_unique_symbol(name, "d")
        return [(target, Loss((a - target.value) ** 2, a, target.value)) for target in targets]
    if name in model.symbols:
        raise InputError(
            f"{name} is a name of the model, so it cannot be the action: rename it: --action d"
        )
    loss = read_formula_in(model, request["loss"])
    action = next((symbol for symbol in loss.free_symbols if symbol.name == name), None)
    if action is None:
        raise InputError(f"the loss must depend on the action {name}, as in ({name} - theta)^2")
    varying = {s for sample in model.factors for s in sample.observations.variables}
    if loss.free_symbols & (varying - set(model.parameters)) or loss.has(Summary):
        raise InputError("a loss depends on the action and the parameters, and not on the data")
    if not model.has_parameter(loss):
        raise InputError("the loss must depend on a parameter")
    loss_targets = [t for t in targets if request["target"] or loss.has(t.value)]
    if len(loss_targets) != 1:
        raise InputError("a loss is for one target: name it with one --target")
    return [(loss_targets[0], Loss(loss, action, loss_targets[0].value))]
