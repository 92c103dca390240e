from setuptools import find_packages, setup

setup(
    name="posec_sim",
    version="0.1.0",
    packages=find_packages(),
    package_data={"posec_sim": ["py.typed", "assets/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/posec_sim"]),
        ("share/posec_sim", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["sim_node = posec_sim.node:main"]},
)
