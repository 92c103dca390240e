"""The guard's report on /diagnostics."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from posec_ros.node import PosecNode


class Diagnostics:
    def __init__(self, node: PosecNode) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(self, trouble: str | None, otherwise: str, facts: dict[str, str]) -> None:
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if trouble else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            hardware_id=self._node.bundle.name,
            message=trouble or otherwise,
            values=[KeyValue(key=key, value=value) for key, value in facts.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
