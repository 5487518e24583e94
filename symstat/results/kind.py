"""The types of the registry in `kinds.py`."""

from __future__ import annotations

from enum import Enum, auto

from symstat.records import record


class ArgumentType(Enum):
    """The type of an argument in the brackets of a result's name."""

    TARGET = auto()  # a `Target`: mle[exp(-theta)]
    PARAMETER = auto()  # a `Symbol`: score[theta]
    VARIABLE = auto()  # the `Symbol` of one of several samples: mean[y]
    INDEX = auto()  # an `int`, counted from 1: risk[2]
    LABEL = auto()  # a `str`: aic[gamma]


class Basis(Enum):
    """What determines a result. For censored data, it selects the model to derive the result in."""

    SAMPLING_DISTRIBUTION = auto()  # of the recorded sample
    LIKELIHOOD = auto()
    POSTERIOR = auto()
    EXPONENTIAL_FORM = auto()
    INFORMATION = auto()
    OBSERVATION = auto()  # the distribution of one uncensored observation
    FAMILY = auto()  # the map from the parameters to that distribution
    STATISTIC = auto()  # the distribution of a statistic that the user gave
    LIMIT = auto()  # a limit in the sample size
    IID_SAMPLE = auto()  # defined only for independent, identically distributed observations


class Invariance(Enum):
    """What one-to-one functions of the observation and of each parameter preserve."""

    NOTHING = auto()
    NONEXISTENCE = auto()
    VALUE = auto()
    TENSOR = auto()  # the value, up to the Jacobian of each parameter in the arguments


@record
class ResultKind:
    """A kind of result, such as `mle`.

    A question has the arguments of `signature`, or none if there is only one result of its kind.
    """

    name: str
    signature: tuple[ArgumentType, ...] = ()
    basis: Basis = Basis.SAMPLING_DISTRIBUTION
    invariance: Invariance = Invariance.NOTHING
    # If both are missing for the same arguments, a summary lists only the prerequisite.
    prerequisite: ResultKind | None = None
    # For the upper limit of an interval: the kind with which a summary prints it as one formula.
    lower_limit: ResultKind | None = None
    # Users do not ask for it by name, so a page mentions it only if it was found.
    is_optional: bool = False
    # Whether `check` accepts it, if it belongs to a topic of `derive`.
    is_gradable: bool = True
    # An answer must be a statistic, so one that contains a parameter is read as an equation.
    is_estimator: bool = False
    # In an answer, a bare x is the argument of a function and not the sample.
    is_function_of_observation: bool = False
    # An answer may differ from the derived one by a linear map of the exponential form.
    is_unique_up_to_linear_map: bool = False
    # The answer "no" is correct where the result does not exist.
    is_nonexistence_false: bool = False
    # Whether the figure `risk` plots it.
    is_risk: bool = False
    # Whether a family's page in the handbook lists it, and its heading in the handbook's table.
    is_in_handbook: bool = False
    handbook_heading: str | None = None

    def format_name(self, *labels: str) -> str:
        """Return the name that users see, such as `information[mu,sigma2]`."""
        if labels and len(labels) != len(self.signature):
            raise ValueError(f"{self.name} takes {len(self.signature)} arguments; got {labels}")
        return f"{self.name}[{','.join(labels)}]" if labels else self.name


@record
class TopicKind:
    """A topic of `derive`, with the kinds of its results.

    `factory` is "module:function". It is imported only if the topic is requested, and called with
    the model and the targets, followed by the value of the request's `option` if that was given.
    """

    name: str
    factory: str
    results: tuple[ResultKind, ...]
    is_default: bool = False
    option: str | None = None
    # Whether it applies only to a model with an unknown parameter.
    needs_parameters: bool = True
    # Whether `--all` includes it only for a model with a latent variable.
    needs_latent_variable: bool = False
