"""What can be asked of a council."""

from council.clients.orders.answers import Ask, Fanout
from council.clients.orders.base import Draft, Order
from council.clients.orders.chat import NewChat
from council.clients.orders.decisions import Decide, StressTest
from council.clients.orders.plugin import PluginOrder
from council.clients.orders.review import Review

__all__ = [
    "Ask",
    "Decide",
    "Draft",
    "Fanout",
    "NewChat",
    "Order",
    "PluginOrder",
    "Review",
    "StressTest",
]
