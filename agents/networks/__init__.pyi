from .diagram import draw_network as draw_network
from .diagram import network_figure as network_figure
from .module_rules import parse_rules as parse_rules
from .network import Module as Module
from .network import Network as Network
from .network import load_network as load_network
from .roles import module_roles as module_roles
