from .errors import InputError as InputError
from .log.batch import Batch as Batch
from .log.log import Log as Log
from .log.problem import Problem as Problem
from .log.reading import read_log as read_log
from .model.regression import fit_mnl as fit_mnl
from .model.reward import RewardModel as RewardModel
from .policies.contract import Algorithm as Algorithm
from .policies.contract import Feedback as Feedback
from .policies.contract import Frozen as Frozen
from .policies.contract import Offer as Offer
from .policies.python_learner import OnlinePolicy as OnlinePolicy
from .policies.trained.policy import TrainedPolicy as TrainedPolicy
from .results.result import Result as Result
from .simulation.conformance import check_policy as check_policy
from .simulation.instance import Instance as Instance
from .simulation.truth import GroundTruth as GroundTruth
from .simulation.truth import fit as fit
from .study.evaluation import evaluate as evaluate
from .study.generating import generate as generate
from .study.planning import plan as plan
from .study.simulating import simulate as simulate
from .study.training import train as train
from .study.tuning import tune as tune

__version__: str
