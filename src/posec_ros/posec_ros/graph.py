"""Who else is on the driver's topics."""

from posec_ros.command_topics import command_topic_of
from posec_ros.node import PosecNode

OUR_COMMANDERS = ("guard_node", "policy_node")
_UNNAMED = "_NODE_NAME_UNKNOWN_"  # what DDS calls a node until it has heard its name


def topic_problem(node: PosecNode) -> str | None:
    """Why commands should not go out on the command topic, if they should not."""
    settings = node.settings
    topic = node.resolve_topic_name(settings.command_topic)

    def others(ends: list, ours: tuple[str, ...]) -> list[str]:
        mine = node.get_namespace()
        return [
            f"{e.node_namespace.rstrip('/')}/{e.node_name}"
            for e in ends
            if e.node_namespace != mine or e.node_name not in ours
        ]

    publishers, listeners = (node.get_publishers_info_by_topic(topic), node.get_subscriptions_info_by_topic(topic))
    if rivals := others(publishers, OUR_COMMANDERS):
        return f"{', '.join(rivals)} also publishes on {topic}. Stop it first"
    wanted = command_topic_of(node.robot, settings).type.__name__
    if not any(end.topic_type.endswith(f"/{wanted}") for end in listeners):
        return f"no controller takes {wanted} on {topic}. Start one, or set command_topic"
    states = node.get_publishers_info_by_topic(node.resolve_topic_name(settings.joint_states_topic))
    if settings.driver == "sim" and others(listeners, ("sim_node",)) and (drivers := others(states, ("sim_node",))):
        return f"{', '.join(drivers)} looks like a real driver on the simulator's topics. Use another namespace"
    return None


def still_discovering(node: PosecNode) -> bool:
    """Whether the command topic has no listener yet, or an end whose node DDS has not named yet."""
    topic = node.resolve_topic_name(node.settings.command_topic)
    return not node.count_subscribers(topic) or _UNNAMED in (topic_problem(node) or "")


def simulation_may_ask(node: PosecNode) -> bool:
    """Whether a simulation's autostart_node is here. If it has asked, it is known, though perhaps not by name."""
    readers = node.get_subscriptions_info_by_topic(node.resolve_topic_name("sim/true_parameters"))
    return any(reader.node_name in ("autostart_node", _UNNAMED) for reader in readers)
