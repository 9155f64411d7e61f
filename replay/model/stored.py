"""Format 1 of a saved model. The keys here are in users' files, so they never change."""

from replay.log.components import Components
from replay.log.encoding import Encoding
from replay.log.features import FeatureMap
from replay.log.problem import Pricing, Problem
from replay.model.design import Design
from replay.model.likelihood import Curvature, Weights
from replay.model.population import Population
from replay.model.posterior import Quadratic
from replay.model.shrinkage import Shrinkage
from replay.runtime.archive import ARRAY, PLAIN, Archive, Schema

MODEL_FILE = Archive("model", 1, "replay fit --out")
COEFFICIENTS = "coefficients.parquet"

_COLUMNS = dict.fromkeys(("arm_features", "arm_column", "z_column"), ARRAY)
PRICING = Schema(
    Pricing, dict.fromkeys(("loading", "by_arm", "pooling", "learned"), ARRAY) | {"settled": PLAIN}
)
_COMPONENTS = {"components": Schema(Components, {"axes": ARRAY, "share": PLAIN})}
PROBLEM = Schema(
    Problem,
    dict.fromkeys(("arms", "outcomes", "context_names", "feature_norm", "reward_range"), PLAIN)
    | {"has_outcomes": PLAIN, "revenue": ARRAY, "pricing": PRICING, "candidate_names": PLAIN}
    | {"features": Schema(FeatureMap, _COLUMNS | {"shared": PLAIN, "context_scale": PLAIN})}
    | _COMPONENTS,
    optional=("pricing", "candidate_names", "components"),
)
_QUADRATIC = {
    "score": Schema(Weights, {"common": ARRAY, "own": ARRAY}),
    "curvature": Schema(Curvature, {"others": PLAIN, "common": ARRAY, "cross": ARRAY}),
}
_VARIANCES = dict.fromkeys(("mean", "common", "own", "size", "least", "variance"), ARRAY)
MODEL_KEYS = {
    "problem": PROBLEM,
    "encoding": Encoding,
    "design": Schema(
        Design, _COLUMNS | {"own": PLAIN, "group": ARRAY} | _COMPONENTS, optional=("components",)
    ),
    "evidence": Schema(Quadratic, _QUADRATIC),
    "shrinkage": Schema(Shrinkage, _VARIANCES | {"fixed_variance": PLAIN}),
    "rows": PLAIN,
    "passes": PLAIN,
    "revenue_error": ARRAY,
    "summarised": Population,
}
