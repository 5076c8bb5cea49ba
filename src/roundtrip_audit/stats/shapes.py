"""The types of results.json, from one `Estimate` up to the whole `Results`.

A part that is built in one place, and is read mostly by templates, is plain `Json`.

To add a section, give `ConditionResult` or `Results` a field and fill it in `analysis`. Then show
it with a table in `report.contents`, and give older files an empty one in `store.migrations`.
"""

from typing import NotRequired, TypedDict

from roundtrip_audit.records import Json


class Basis(TypedDict, total=False):
    """The optional fields of an `Estimate`, which say how it was reached."""

    count: int
    total: int
    weighted: bool  # for missing labels, so that the value is not the count over the total
    bounds: list[float]  # in place of a value: a rate if no missing label is a flag, and if all are
    sampled_from: int  # the pairs, if `total` is a random sample of them
    documents: int  # the clusters that the interval allows for; absent if pairs are independent
    freedom: float  # the degrees of freedom that those documents leave a difference
    found: float  # how many pairs of the denominator the hand labels found
    labelled: int  # how many pairs were labelled by hand
    labels_to_halve: int | None  # further hand labels that would halve the interval
    differs: bool  # from 0, allowing for the other comparisons


class Estimate(Basis):
    value: float | None
    low: float | None
    high: float | None
    reason: NotRequired[str]  # why the value or the interval is None


Estimates = dict[str, Estimate]


class Significance(TypedDict):
    p: float | None
    reason: NotRequired[str]
    direction: NotRequired[str]


class PairedDifference(TypedDict):
    sentences: int
    only_first: int
    only_second: int
    difference: Estimate
    p: float | None


class Comparison(PairedDifference):
    first: str
    second: str
    p_holm: float | None
    exact_difference: Estimate
    exact_shares_differ: bool
    corrected: NotRequired[Estimate]


class LengthEffect(TypedDict):
    trend: Significance
    per_100_tokens: Estimate
    constant_risk: Significance


class CosineBin(TypedDict):
    above: float | None
    up_to: float | None
    rate: Estimate


class CosineThreshold(TypedDict):
    threshold: float
    caught: Estimate
    missed: Estimate
    flagged: NotRequired[Estimate]  # needs no label, and so is not corrected
    faithful_flagged: Estimate  # exact copies included, since the gate can't know them
    reworded_flagged: Estimate
    verdict: str | None


class CosineGate(TypedDict):
    reason: NotRequired[str]
    bins: list[CosineBin]
    thresholds: list[CosineThreshold]
    best: CosineThreshold | None
    without_cosine: int


class Ranking(TypedDict):
    pairs: int
    fabrications: int
    auroc: Estimate
    average_precision: Estimate
    random_sample: NotRequired[bool]  # present if the ranking is against hand labels


class OperatingPoint(TypedDict):
    threshold: float
    caught: Estimate
    faithful_flagged: Estimate
    caught_above_cosine: NotRequired[Estimate]
    by_category: NotRequired[Estimates]


class GateSummary(Ranking):
    unscored: int
    operating_point: OperatingPoint | None
    risk: list[float]


class Blend(TypedDict):
    weights: dict[str, dict[str, float]]  # by gate, then by feature
    intercept: float


class GateResult(GateSummary):
    track: str
    members: list[str]
    shares_signal_with_judge: bool
    cost: dict[str, float]
    against_hand_labels: Ranking | None
    blend: NotRequired[Blend]


class Recommendation(TypedDict, total=False):
    gate: str | None  # if None, it has only `reason` and `labels`
    reason: str
    threshold: float
    blend: Blend | None
    among: list[str]
    calibrated_on: int
    flagged: Estimate
    faithful_flagged: Estimate
    labels: str  # whose labels the threshold was set on


class CorrectedFindings(TypedDict):
    by_length: Estimates
    longest_less_shortest: Estimate
    by_category: Estimates
    entity_or_number: Estimate | None
    cosine_thresholds: list[CosineThreshold]


class GroupLoss(TypedDict):
    """The losses in one group of words, such as names. Shares count words; integers count pairs."""

    by: str  # "all", "class", "rarity" or "position"
    lost: Estimate
    pairs: int  # that lost such a word
    lost_in_flagged: Estimate
    flagged_pairs: int


class Substitution(TypedDict):
    old: str
    new: str
    pairs: int


class WordLoss(TypedDict):
    pairs: int  # that were read
    sampled_from: int | None  # the condition's pairs, if only a sample of them was read
    groups: dict[str, GroupLoss]
    pattern: Json | None
    substitutions: list[Substitution]


class ConditionResult(TypedDict):
    strategy: str
    system: str | None
    transform: str | None
    noise: float | None
    pairs: int
    repeats: int
    failed: int
    exact: Estimate
    rate: Estimate
    rate_bounds_with_failed: list[float]
    mean_cosine: float | None
    mean_chrf: dict[str, float | None]
    reweighted: Estimate
    corrected: Estimate | None
    corrected_findings: CorrectedFindings | None
    by_category: Estimates
    entity_or_number: Estimate | None  # the two kinds' share of the flagged pairs
    by_substituted: Estimates  # the shares that substitute a name, and an ordinary word
    words: WordLoss | None
    definitions: dict[str, Estimates]  # by kind of input, then by definition of a fabrication
    by_subcategory: dict[str, Estimates]
    by_column: dict[str, Estimates]  # for each entry of `by`, then for each value
    by_length: Estimates
    length_effect: LengthEffect
    input_kinds: Estimates
    losses: Estimates | None
    causes: Json
    cosine_gate: CosineGate
    scores: dict[str, GateResult]
    recommended: dict[str, Recommendation]  # by track
    examples: list[Json]


class Agreement(TypedDict):
    pairs: int
    weighted: bool
    binary: Estimates  # `agreement` and `kappa`
    eight_way: Estimates
    same_category: Estimate
    confusion: dict[str, dict[str, int]]


class Rater(Agreement, total=False):
    """How far a rater agrees with the judge, and what else is known of that kind of rater."""

    judge: Json  # only for the second judge
    failed: int
    possibly_tuned: bool  # a file or a person: whether some labels predate the judge
    precision: Estimate  # this and the next two are only for the file's labels
    recall: Estimate
    false_alarms: Estimate
    person: str  # this and the counts below are only for a person
    labels: int
    unlabelled: int
    not_in_this_run: int
    unsure: int
    in_sample: int
    newer: "Rater | None"  # if possibly tuned: on the sampled pairs labelled since the judge came
    first: str  # `first` and `second` name two people who are compared with each other
    second: str


class Forecast(TypedDict):
    labels: int
    width: dict[str, float]  # by condition


class HandLabels(TypedDict):
    sample: int
    labelled_in_sample: int
    unsure: int
    undecided: int  # the sampled pairs that were skipped or only `unsure`, however many they are
    unreached: int  # the sampled pairs that lie below the last answer
    out_of_order: int
    split: int
    overruled: int
    older_than_judge: int  # the pairs that had a label before the judge came
    before_first_judge: bool  # whether the folder's first run already had labels
    clean_figure_needs: str | None  # "labels", "a larger sample" or "sentences"
    newer_misses: Estimate | None  # the share of unflagged pairs that newer labels call fabricated
    disputed: list[Json]  # the pairs that await a ruling
    settled: list[Json]
    people: list[Rater]
    between_people: list[Rater]
    accuracy: Estimates | None  # the judge's `precision` and `recall`
    forecast: list[Forecast]


class Outcome(TypedDict):
    observed: float | list[float] | None
    outcome: bool | None
    brier: float | None
    reason: NotRequired[str]


class PredictionResult(Outcome):
    id: str
    statement: str
    probability: float
    standing: str
    from_reference_study: bool
    reference_outcome: bool | None
    corrected: Outcome | None


class Predictions(TypedDict):
    rows: list[PredictionResult]
    mean_brier: Json
    mean_brier_frozen: Json
    mean_brier_corrected: Json
    withdrawn: list[str]


class Results(TypedDict):
    """The whole of results.json. `run`, `judge` and `gates` come from the earlier stages."""

    computed_from: str | None  # a digest of the pairs and the labels
    run: Json
    analysis: Json
    judge: Json
    totals: Json
    documents: Json
    gates: Json
    conditions: dict[str, ConditionResult]
    telling_examples: list[Json]
    comparisons: list[Comparison]
    second_judge: Rater | None
    file_labels: Rater | None
    hand_labels: HandLabels
    predictions: Predictions
