from .multi_agent import parallel_env as parallel_env
from .single import EnvState as EnvState
from .single import MsPacManEnv as MsPacManEnv
from .vector import MsPacManVectorEnv as MsPacManVectorEnv
