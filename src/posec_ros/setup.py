from glob import glob

from setuptools import find_packages, setup

setup(
    name="posec_ros",
    version="0.1.0",
    packages=find_packages(),
    package_data={"posec_ros": ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/posec_ros"]),
        ("share/posec_ros", ["package.xml"]),
        ("share/posec_ros/launch", glob("launch/*.launch.py")),
        ("share/posec_ros/config", glob("config/*")),
    ],
    entry_points={
        "console_scripts": [
            "calibration_node = posec_ros.nodes.calibration:main",
            "policy_node = posec_ros.nodes.policy:main",
            "guard_node = posec_ros.nodes.guard:main",
            "view_node = posec_ros.nodes.view:main",
            "autostart_node = posec_ros.nodes.autostart:main",
            "check = posec_ros.nodes.check:main",
        ]
    },
)
